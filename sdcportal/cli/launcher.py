"""Runs the embedded set-up: the web server, the Celery workers and the sweeper."""

import os
import signal
import subprocess
import sys
import threading

import waitress
from django.core.management import call_command

from sdcportal.cli.cores import usable_cores
from sdcportal.engine.errors import InputError
from sdcportal.engine.tables.limits import MAX_BYTES
from sdcportal.wsgi import application

LOOPBACK = "127.0.0.1"
MOST_WORKERS = 5
# A little above the largest upload, so that the portal's own message is the one that a steward sees.
MAX_REQUEST_BYTES = MAX_BYTES + 100_000_000


def launch(port: int, demo: bool) -> None:
    from apps.jobs.services import LONG, QUICK
    from apps.jobs.sweeper import keep_sweeping

    try:
        server = waitress.create_server(
            application, host=LOOPBACK, port=port, threads=8, max_request_body_size=MAX_REQUEST_BYTES, ident=None
        )
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    address = f"http://{LOOPBACK}:{server.effective_port}/"
    os.environ.setdefault("SDCPORTAL_ADDRESS", address)
    call_command("migrate", verbosity=0)

    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    queues = [QUICK, *[LONG] * min(usable_cores(), MOST_WORKERS)]
    keepers = [threading.Thread(target=_keep_worker, args=(queue, stop)) for queue in queues]
    try:
        for thread in [*keepers, threading.Thread(target=keep_sweeping, args=(stop,), daemon=True)]:
            thread.start()
        if demo:
            call_command("demo", address)
        else:
            print(f"SDC Portal is at {address}  (Ctrl-C stops it)", flush=True)
        server.run()
    finally:
        stop.set()
        for thread in keepers:
            thread.join()


def _keep_worker(queue: str, stop: threading.Event) -> None:
    """A worker ends when it reads a half-written message or runs out of memory, so start it again."""
    command = [sys.executable, "-m", "celery", "--quiet", "--app=sdcportal.celery", "worker", f"--queues={queue}"]
    command += ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    while not stop.is_set():
        with subprocess.Popen(command, env=os.environ | {"C_FORCE_ROOT": "1"}) as worker:
            while not stop.wait(0.5) and worker.poll() is None:
                pass
            # Nothing is lost: an unfinished job is done again when its lease ends.
            worker.kill()
