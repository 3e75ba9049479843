from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from apps.accounts.models import User


class Request(HttpRequest):
    """A request as a view gets it: the middleware has turned anonymous visitors away."""

    user: User
    htmx: HtmxDetails
