"""Who gets in, and how many."""

import asyncio

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.app.server import create_app
from antiphon.app.server.access import Grant
from antiphon.errors import ConfigError
from tests.server.client import eventually
from tests.server.serving import KEY, scripted_host, serving


@pytest.mark.parametrize("credential", ["", "wrong", KEY + "x", "ek_made-up", "rt_sess_1.made-up"])
async def test_a_wrong_credential_is_refused_before_any_session_exists(credential):
    async with serving() as site:
        assert await site.refusal(credential) == 401
        assert not site.sessions


async def test_an_expired_secret_is_refused_and_a_good_one_cannot_make_more():
    async with serving() as site:
        expired = await site.server.access.mint(Grant(Call()), 0.01)
        await asyncio.sleep(0.02)
        assert await site.refusal(expired) == 401
        assert (await site.post("/v1/realtime/client_secrets", await site.secret(), json={})).status_code == 401


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"{", 400), (b'{"expires_after":{"seconds":7201}}', 400), (b'{"principal":7}', 400), (b" " * 2**19, 413)],
    ids=["json", "expiry", "principal", "size"],
)
async def test_a_bad_request_for_a_secret_is_explained(body, status):
    async with serving() as site:
        response = await site.post("/v1/realtime/client_secrets", content=body)
    assert response.status_code == status
    assert response.json()["error"]["message"]


async def test_calls_with_the_key_share_no_principal_unless_they_name_one():
    async with serving() as site, site.connect(), site.connect(), site.connect(principal="ada"):
        first, second, third = (session.call for session in site.sessions)
    assert first.principal != second.principal
    assert (first.verified, third.verified, third.principal) == (False, True, "ada")


async def test_only_the_servers_own_pages_and_listed_origins_may_connect():
    async with serving(allowed_origins=["https://Shop.example/"]) as site:
        for origin in ("https://elsewhere.example", "null", site.url + "0"):
            assert await site.refusal(origin=origin) == 403
        async with site.connect(origin=site.url), site.connect(origin="https://shop.example"):
            assert site.server.admission.calls == 2


async def test_a_full_server_refuses_until_a_call_ends():
    async with serving(max_calls=2, max_calls_per_principal=1) as site, httpx.AsyncClient(trust_env=False) as http:
        async with site.connect(principal="ada"):
            assert await site.refusal(principal="ada") == 429
            async with site.connect():
                assert await site.refusal() == 503
                assert (await http.get(f"{site.url}/healthz")).status_code == 503
        await eventually(lambda: site.server.admission.calls == 0)
        assert (await http.get(f"{site.url}/healthz")).status_code == 200
        assert len(site.sessions) == 2


async def test_calls_that_arrive_too_quickly_are_refused():
    async with serving(max_new_calls_per_s=0.001) as site, site.connect():
        assert await site.refusal() == 429


async def test_a_session_that_cannot_start_says_why_and_frees_its_place():
    async with serving() as site:
        async with site.connect(profile="missing", wait=False) as client:
            assert await client.until_closed() == 1011
        assert "no profile called 'missing'" in client.seen("error")[0]["error"]["message"]
        await eventually(lambda: site.server.admission.calls == 0)


async def test_a_start_callback_that_fails_leaves_no_session_running():
    async with serving(Agent(on_start=lambda session: 1 / 0)) as site, site.connect(wait=False) as client:
        await client.until_closed()
        assert (await site.session.wait_ended()).reason == "error"


async def test_mounted_in_another_application_it_uses_that_ones_authentication():
    def authenticate(request):
        return Call("ada", verified=True) if request.headers.get("authorization") == "Bearer adas-login" else None

    async with serving(authenticate=authenticate, mount="/voice") as site:
        assert await site.refusal("somebody-else") == 401
        path = "/v1/realtime/client_secrets"
        assert (await site.post(path, "adas-login", json={"principal": "root"})).status_code == 403
        secret = (await site.post(path, "adas-login", json={})).json()["value"]
        async with site.connect(secret) as client:
            await client.type("hello")
            assert await client.answer() == "Hello."
        assert site.session.call.principal == "ada"


async def test_mounted_without_its_lifespan_it_gives_the_remedy():
    parent = Starlette(routes=[Mount("/voice", create_app(scripted_host(api_key=KEY)))])
    async with httpx.AsyncClient(transport=httpx.ASGITransport(parent), base_url="http://test") as http:
        response = await http.get("/voice/healthz")
    assert response.status_code == 503
    assert "lifespan" in response.text


def test_an_application_that_nobody_could_call_is_not_made(monkeypatch):
    monkeypatch.delenv("ANTIPHON_API_KEY", raising=False)
    with pytest.raises(ConfigError, match="ANTIPHON_API_KEY"):
        create_app(scripted_host(Agent()))


@pytest.mark.parametrize("principal", ["", "a" * 129, "a\0b"])
async def test_a_principal_that_could_not_be_stored_is_refused(principal):
    async with serving() as site:
        assert await site.refusal(principal=principal) == 400
        assert (await site.post("/v1/realtime/client_secrets", json={"principal": principal})).status_code == 400


async def test_a_secret_takes_a_tool_whose_schema_has_a_huge_number():
    async with serving() as site:
        assert await site.secret(session={"tools": [{"name": "count", "parameters": {"maximum": 10**30}}]})


async def test_one_logged_in_user_cannot_fill_the_store_with_secrets(monkeypatch):
    monkeypatch.setattr("antiphon.app.server.realtime.websocket.SECRET_BURST", 2)
    monkeypatch.setattr("antiphon.app.server.realtime.websocket.SECRETS_PER_S", 0)
    async with serving(authenticate=lambda request: Call(request.query_params["user"])) as site:
        answers = [await site.post(f"/v1/realtime/client_secrets?user={user}", "none") for user in "aaab"]
    assert [answer.status_code for answer in answers] == [200, 200, 429, 200]


async def test_allowing_every_origin_does_not_let_other_sites_use_a_login_cookie():
    async with serving(authenticate=lambda request: Call("ada"), allowed_origins=["*"]) as site:
        url, elsewhere = f"{site.url}/v1/realtime/client_secrets", {"Origin": "https://other.example"}
        async with httpx.AsyncClient(trust_env=False) as http:
            assert (await http.post(url, headers=elsewhere)).status_code == 200
            assert (await http.post(url, headers=elsewhere | {"Cookie": "session=1"})).status_code == 403
            assert (await http.post(url, headers={"Origin": site.url, "Cookie": "session=1"})).status_code == 200
