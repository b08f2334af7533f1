"""Consent and secure entry, for a Realtime client and on the Talk page."""

from playwright.async_api import expect

from antiphon import Agent, Consent, ToolContext, tool
from antiphon.testing import Use
from tests.server.browser import open_page, screenshot
from tests.server.serving import KEY, serving
from tests.server.test_talk_page import PHONE, send


def desk(consent):
    entered = []

    @tool(read_only=True, timeout=90)
    async def check_pin(ctx: ToolContext) -> str:
        """Check the PIN."""
        entered.append(await ctx.session.secure_entry("pin", "Your PIN?"))
        return "accepted"

    return serving(Agent(tools=[check_pin], consent=consent), replies={"unlock": Use("check_pin")}), entered


async def test_a_client_cannot_start_a_recording_or_an_entry_that_nobody_asked_for():
    server, _ = desk(Consent())
    async with server as site, site.connect(extensions="events") as client:
        assert (await client.refusal("antiphon.consent", kind="recording", given=True))["code"] == "consent_not_wanted"
        refusal = await client.refusal("antiphon.secret", value="739184")
        assert refusal["code"] == "entry_not_open" and "739184" not in str(refusal)
        await client.send("antiphon.consent", kind="processing", given=False)
        assert (await site.session.wait_ended()).reason == "no_consent"


async def test_the_page_gives_and_withdraws_consent_and_masks_a_secret():
    server, entered = desk(Consent(ask=["recording"]))
    async with server as site, open_page(f"{site.url}/#key={KEY}", **PHONE) as page:
        await page.get_by_role("button", name="Start call").click()
        recording = page.get_by_role("checkbox", name="Record this call")
        await expect(page.get_by_role("button", name="Approve")).to_be_visible()
        for given in (True, False):
            await recording.click()
            await expect(recording).to_be_checked(checked=given)
            assert site.session.consents["recording"] == given
        await expect(page.get_by_role("button", name="Approve")).to_be_hidden()

        await send(page, "unlock my account")
        field = page.get_by_label("Your PIN?")
        await expect(field).to_be_focused()
        await expect(field).to_have_attribute("type", "password")
        await page.keyboard.type("739184")
        await screenshot(page, "secure-entry")
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        await page.keyboard.press("Enter")
        await expect(page.locator(".line.agent").last).to_contain_text("Result: accepted.")
        await expect(page.locator("#secret")).to_be_hidden()
        assert entered == ["739184"]
        assert "739184" not in str([await page.content(), site.prompts, site.session.history])
