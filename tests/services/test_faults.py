"""Whatever fails, a run ends once: with the files of an undisturbed run, or with a clear reason and no result."""

import os
import resource
import signal

import pytest

from tests.services.servers import until
from tests.services.site import new_key

pytestmark = pytest.mark.services


@pytest.fixture
def study(site, finished_study):
    return site.call("inside.new_study")


@pytest.fixture
def gate(site):
    yield site.home / "held"
    (site.home / "held").unlink(missing_ok=True)


@pytest.fixture
def busy_worker(site, study, gate):
    """The process id of a worker that is in the middle of a job of the study's run."""
    site.call("inside.start", study, "held")
    return int(until(lambda: gate.exists() and gate.read_text()))


@pytest.fixture
def ends_as_undisturbed(site, study, finished_study):
    def check():
        outcome = site.outcome(study)
        assert (outcome.state, outcome.files, outcome.finishes) == ("done", finished_study[1], 1)
        return outcome

    return check


def fails_cleanly(site, study):
    outcome = site.outcome(study)
    assert (outcome.state, outcome.files, outcome.finishes) == ("failed", None, 1)
    assert not any(site.call("inside.results", study))
    return outcome.error


def test_a_worker_is_paused_past_its_lease(site, busy_worker, gate, ends_as_undisturbed):
    os.kill(busy_worker, signal.SIGSTOP)
    try:
        assert ends_as_undisturbed().attempts >= 2
        files = set(site.home.glob("files/*/*"))
        gate.unlink()
    finally:
        os.kill(busy_worker, signal.SIGCONT)
    until(lambda: set(site.home.glob("files/*/*")) - files)  # The sleeper stores its output, then tries to commit.
    ends_as_undisturbed()


def test_redis_is_wiped_while_a_message_waits(site, study, ends_as_undisturbed):
    workers = [site.processes[name] for name in ("worker 1", "worker 2")]
    try:
        for worker in workers:
            worker.send_signal(signal.SIGSTOP)
        site.broker.wipe()  # Or the message would go straight down a paused worker's open connection.
        site.call("inside.start", study)
        assert site.broker.waiting("long")
        site.broker.wipe()
    finally:
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
    ends_as_undisturbed()
    assert [worker.poll() for worker in workers] == [None, None]


def test_redis_is_away_as_a_job_finishes(site, busy_worker, gate, ends_as_undisturbed):
    before = len(site.log)
    site.broker.stop()
    try:
        gate.unlink()
        until(lambda: "could not be sent" in site.log[before:])
    finally:
        site.broker.start()
    ends_as_undisturbed()
    until(lambda: site.broker.listeners() == 2)


def test_postgres_crashes_as_a_job_finishes(site, busy_worker, gate, ends_as_undisturbed):
    site.postgres.stop()
    try:
        gate.unlink()
        until(lambda: "lost the database" in site.log)
    finally:
        site.postgres.start()
    assert ends_as_undisturbed().attempts >= 2


def test_a_full_disk(site, study):
    """A limit on the size of a file makes the workers' writes fail halfway, as a full disk does."""
    workers = [site.processes[name].pid for name in ("worker 1", "worker 2")]
    try:
        for worker in workers:
            resource.prlimit(worker, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        site.call("inside.start", study)
        assert "could not be stored" in fails_cleanly(site, study)
    finally:
        for worker in workers:
            resource.prlimit(worker, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    whole, on_disk = site.call("inside.stored_files", study)
    assert whole == on_disk


def test_a_corrupted_file(site, study):
    path = site.call("inside.upload_path", study)
    content = path.read_bytes()
    path.write_bytes(content[:500] + bytes([content[500] ^ 1]) + content[501:])
    try:
        site.call("inside.start", study)
        assert "damaged" in fails_cleanly(site, study)
    finally:
        path.write_bytes(content)


def test_a_wrong_key(site, finished_study):
    refused = site.command("service", "worker", VAULT_KEYS=new_key())
    assert (refused.returncode, "vault keys are not the ones" in refused.stderr) == (2, True)


def test_a_worker_is_killed_in_mid_job(busy_worker, ends_as_undisturbed):
    os.kill(busy_worker, signal.SIGKILL)
    assert ends_as_undisturbed().attempts >= 2


def test_a_job_that_always_kills_its_worker(site, study):
    site.call("inside.start", study, "fatal")
    assert "The worker stopped 3 times" in fails_cleanly(site, study)
