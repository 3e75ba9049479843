"""Error pages. None of them repeats anything from the request or from an unexpected exception."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string


def error_page(request: HttpRequest, status: int, title: str, sentence: str) -> HttpResponse:
    return render(request, "errors/error.html", {"title": title, "sentence": sentence}, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _bare_page(400, "That request cannot be used", "It was too large or incomplete. Go back and try again.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403, "This page is for another role", str(exception) or "Your role cannot open it.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    sentence = "It does not exist, or it belongs to a study that you are not a member of."
    return error_page(request, 404, "Page not found", sentence)


def expired_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(request, 403, "That form has expired", "Go back, reload the page and send it again.")


def server_error(request: HttpRequest) -> HttpResponse:
    sentence = "The fault is in the portal's log. Try again, and tell your administrator if it happens twice."
    return _bare_page(500, "Something went wrong", sentence)


def _bare_page(status: int, title: str, sentence: str) -> HttpResponse:
    """Rendered without the request, since the session or the database may be what failed."""
    return HttpResponse(render_to_string("errors/error.html", {"title": title, "sentence": sentence}), status=status)
