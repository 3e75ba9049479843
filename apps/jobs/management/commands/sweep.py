import threading
from typing import Any

from django.core.management.base import BaseCommand

from apps.jobs.sweeper import keep_sweeping


class Command(BaseCommand):
    help = "Keep requeueing the jobs whose worker or message was lost."

    def handle(self, *args: Any, **options: Any) -> None:
        keep_sweeping(threading.Event())
