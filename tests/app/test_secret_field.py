from types import SimpleNamespace

from antiphon.app.talk.secret_field import SecretField


def asked_field():
    submitted = []
    field = SecretField(submitted.append, lambda note: None)
    field.on_event(SimpleNamespace(type="secure_entry.requested", payload={"prompt": "Your password."}))
    return field, submitted


def test_a_secret_can_be_corrected_and_enter_alone_gives_nothing():
    field, submitted = asked_field()
    assert all(map(field.take, "\nwrong\x15q mх\x7fя\n"))
    assert submitted == ["q mя"]


def test_the_rest_of_a_secret_that_comes_too_late_is_not_taken_for_commands():
    field, submitted = asked_field()
    field.take("s")
    field.on_event(SimpleNamespace(type="secure_entry.ended", payload={}))
    assert all(map(field.take, "quirm\n"))
    assert not submitted and not field.take("q")
