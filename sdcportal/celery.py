import os

from celery import Celery, signals

from sdcportal.threads import use_one_thread

use_one_thread()
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sdcportal.settings")

app = Celery("sdcportal", include=["apps.jobs.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")


@signals.setup_logging.connect
def keep_the_portal_logging(**kwargs: object) -> None:
    """Celery leaves logging alone when this signal has a receiver. Its own format would print exceptions' messages."""
