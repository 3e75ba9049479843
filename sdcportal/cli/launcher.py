"""Runs the embedded set-up: the web server, the Celery workers and the sweeper."""

import os
import signal
import subprocess
import sys
import threading

from django.conf import settings
from django.core.management import call_command

from sdcportal.celery import worker_arguments
from sdcportal.cli.cores import usable_cores
from sdcportal.cli.startup import open_database, set_up_django
from sdcportal.cli.warm_up import start_warm_up
from sdcportal.cli.web import web_server
from sdcportal.embedded import remember_address
from sdcportal.process import LAUNCHER_PID

LOOPBACK = "127.0.0.1"
MAX_WORKERS = 5


def launch(port: int, demo: bool) -> None:
    set_up_django()
    from apps.jobs.services import LONG, QUICK
    from apps.operations.housekeeping import run_sweeper

    server = web_server(LOOPBACK, port)
    settings.ADDRESS = f"http://{LOOPBACK}:{server.effective_port}"
    remember_address(settings.HOME, settings.ADDRESS)
    open_database()

    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    queues = [QUICK, *[LONG] * min(usable_cores(), MAX_WORKERS)]
    supervisors = [threading.Thread(target=_supervise_worker, args=(queue, stop)) for queue in queues]
    try:
        for thread in [*supervisors, threading.Thread(target=run_sweeper, args=(stop,), daemon=True)]:
            thread.start()
        if demo:
            call_command("demo", f"{settings.ADDRESS}/")
        else:
            _welcome()
            start_warm_up()
        server.run()
    finally:
        stop.set()
        for thread in supervisors:
            thread.join()


def _welcome() -> None:
    from apps.accounts.models import User

    print(f"SDC Portal is at {settings.ADDRESS}/  (Ctrl-C stops it)", flush=True)
    if not User.objects.filter(is_superuser=True).exists():
        print("It has no administrator yet. In another terminal, run: sdcportal admin create YOUR@ADDRESS", flush=True)


def _supervise_worker(queue: str, stop: threading.Event) -> None:
    """A worker ends when it runs out of memory, so start it again."""
    command = [sys.executable, "-m", "celery", "--app=sdcportal.celery", *worker_arguments(queue)]
    environment = os.environ | {"C_FORCE_ROOT": "1", LAUNCHER_PID: str(os.getpid())}
    while not stop.is_set():
        with subprocess.Popen(command, env=environment) as worker:
            while not stop.wait(0.5) and worker.poll() is None:
                pass
            # Nothing is lost: an unfinished job is done again when its lease ends.
            worker.kill()
