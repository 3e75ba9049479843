"""What is left when a command is ended from outside."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from kombu import Connection

from sdcportal.cli.output import check_unused
from sdcportal.folder_queue import FolderTransport
from tests.services.servers import until

WRITING = """
import os, sys, time
from pathlib import Path
from sdcportal.cli import main, output, run

def files():
    yield "confidential/link.csv", b"secret"
    os.kill(os.getpid(), int(sys.argv[2]))
    time.sleep(60)

parser = main.command_parser()
parser.set_defaults(handler=lambda options: output.write_output(Path(sys.argv[1]), files()))
main.command_parser = lambda: parser
main.main([])
"""
WORKING = """
from sdcportal.cli.cores import Cores
from tests.cli.test_endings import work
with Cores(2) as cores:
    cores.run([work, work], lambda done: done == 0.5 and print(flush=True))
"""


def work(progress):
    for _ in range(6000):
        progress(0.5)
        time.sleep(0.1)


def children(process):
    found = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for each in found for pid in each.read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_run_that_is_ended_while_it_writes_leaves_nothing(tmp_path, ending):
    def default():
        signal.signal(ending, signal.SIG_DFL)

    done = subprocess.run([sys.executable, "-c", WRITING, tmp_path, str(ending.value)], preexec_fn=default)
    assert done.returncode == 128 + ending
    assert list(tmp_path.iterdir()) == []


def test_the_next_run_clears_what_a_killed_one_left(tmp_path):
    subprocess.run([sys.executable, "-c", WRITING, tmp_path, str(signal.SIGKILL.value)])
    assert list(tmp_path.rglob("link.csv"))
    check_unused(tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")
@pytest.mark.parametrize("command", [["-c", WORKING], ["-m", "sdcportal.cli.main", "serve", "--port=0"]], ids=len)
def test_workers_end_with_a_killed_parent(tmp_path, command):
    environment = os.environ | {"SDCPORTAL_HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": "sdcportal.settings"}
    with subprocess.Popen([sys.executable, *command], env=environment, stdout=subprocess.PIPE) as parent:
        try:
            parent.stdout.readline()
            workers = until(lambda: len(found := children(parent)) >= 2 and found)
        finally:
            parent.kill()
    until(lambda: all(map(has_ended, workers)), seconds=90)


def test_no_message_is_read_before_it_is_whole(tmp_path, monkeypatch):
    options = {"data_folder_in": str(tmp_path), "data_folder_out": str(tmp_path)}
    with Connection(transport=FolderTransport, transport_options=options) as broker:
        queue, seen = broker.SimpleQueue("long"), []

        def write_slowly(path, text):
            path.write_bytes(text[:5].encode())
            seen.append(queue.qsize())
            path.write_bytes(text.encode())

        monkeypatch.setattr(Path, "write_text", write_slowly)
        queue.put("job")
        assert seen == [0]
        assert queue.get_nowait().payload == "job"
