"""An upload's way through the real web server, on loopback."""

import hashlib
import resource
import tempfile
import threading

import pytest
import requests
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from sdcportal.cli.web import web_server
from tests.small_study import canaries_in, small_csv

RECORDS = small_csv() * 50


@csrf_exempt
def receive(request):
    return HttpResponse(hashlib.sha256(request.FILES["file"].read()).hexdigest())


urlpatterns = [path("", receive, name="home")]


@pytest.fixture
def send(settings):
    settings.ROOT_URLCONF, settings.MIDDLEWARE = __name__, []
    server = web_server("127.0.0.1", 0)
    thread = threading.Thread(target=server.run)
    thread.start()
    with requests.Session() as session:
        session.trust_env = False
        yield lambda: session.post(f"http://127.0.0.1:{server.effective_port}/", files={"file": RECORDS})
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
    thread.join()


def test_an_upload_arrives_whole_and_never_lies_readable_on_the_disk(db, send, monkeypatch, tmp_path):
    def kept(*arguments, **options):
        return tempfile.NamedTemporaryFile(dir=tmp_path, delete=False)

    monkeypatch.setattr(tempfile, "TemporaryFile", kept)
    assert send().text == hashlib.sha256(RECORDS).hexdigest()
    by_the_server, by_django = (file.read_bytes() for file in tmp_path.iterdir())
    assert min(len(by_the_server), len(by_django)) >= len(RECORDS)
    assert canaries_in(by_the_server + by_django) == []


def test_an_upload_that_finds_no_room_gets_a_page_that_says_so(db, send):
    """A limit on the size of a file makes the write fail halfway, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(RECORDS) // 2, limits[1]))
    try:
        answer = send()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (answer.status_code, "disk is full" in answer.text) == (507, True)
    assert send().status_code == 200
