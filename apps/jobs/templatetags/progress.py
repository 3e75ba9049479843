from django import template
from django.template.loader import render_to_string

from apps.jobs.models import Batch
from apps.jobs.selectors import status_of

register = template.Library()


@register.simple_tag
def progress(batch: Batch) -> str:
    """A running batch's card. It keeps itself up to date, and reloads the page when the batch has ended."""
    return render_to_string("jobs/progress.html", {"batch": batch, "status": status_of(batch)})
