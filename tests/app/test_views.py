from types import SimpleNamespace

import pytest

from antiphon.app.talk.views import plain_lines


@pytest.mark.parametrize("is_journal", [True, False])
def test_the_conversation_stays_out_of_the_systemd_journal(tmp_path, monkeypatch, is_journal):
    path = tmp_path / "out"
    with path.open("w") as out:
        journal = (path if is_journal else tmp_path).stat()
        monkeypatch.setenv("JOURNAL_STREAM", f"{journal.st_dev}:{journal.st_ino}")
        view = plain_lines(out)
        view.show(SimpleNamespace(type="user.transcript.final", payload={"text": "I am Ada"}))
        view.show(SimpleNamespace(type="device.lost", payload={"message": "It has stopped."}))

    assert "[device.lost] It has stopped." in path.read_text()
    assert ("Ada" in path.read_text()) != is_journal
