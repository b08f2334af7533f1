import pytest


@pytest.fixture(params=["twilio", "telnyx"])
def carrier(request):
    return request.param
