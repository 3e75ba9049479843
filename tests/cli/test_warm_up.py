from unittest.mock import Mock

from sdcportal.cli import warm_up


def test_the_warm_up_is_started_until_it_has_once_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(warm_up, "_marker", lambda: tmp_path / "cache" / "warm")
    monkeypatch.setattr(warm_up, "threading", threading := Mock())
    warm_up.start_warm_up()
    warm_up.warm_up()
    warm_up.start_warm_up()
    assert threading.Thread.call_count == 1
