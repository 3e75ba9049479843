"""The web server and the worker, as both set-ups run them."""

from typing import Any

import waitress
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application

from sdcportal.engine.errors import InputError
from sdcportal.engine.tables.limits import MAX_BYTES

# A little above the largest upload, so that the portal's own message is the one that a steward sees.
MAX_REQUEST_BYTES = MAX_BYTES + 100_000_000


def web_server(host: str, port: int, **options: Any) -> Any:
    application = get_wsgi_application()
    limits = {"threads": 8, "connection_limit": 900, "max_request_body_size": MAX_REQUEST_BYTES}
    try:
        return waitress.create_server(application, host=host, port=port, ident=None, **limits, **options)
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None


def serve_behind_proxy(host: str, port: int) -> None:
    """Only the proxy can reach the port, so its word on the visitor's address and on TLS is taken."""
    call_command("collectstatic", interactive=False, verbosity=0, ignore=["datasets", "templates", "widgetbundle.js"])
    web_server(host, port, trusted_proxy="*", trusted_proxy_headers="x-forwarded-for x-forwarded-proto").run()


def worker_arguments(queue: str) -> list[str]:
    alone = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    return ["--quiet", "--skip-checks", "worker", f"--queues={queue}", *alone]
