"""Headless Chromium."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--allow-loopback-in-peer-connection",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
]
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@contextlib.asynccontextmanager
async def open_page(url, *, microphone=None, **options):
    """`microphone` is a WAV file, played once. Any uncaught error or breach of the page's policy fails the test."""
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    recording = [*fake, f"--use-file-for-fake-audio-capture={microphone}%noloop"] if microphone else []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET + recording)
        page, faults = await browser.new_page(**options), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.append(line.text) if "Security Policy" in line.text else None)
        await page.goto(url)
        try:
            yield page
        finally:
            await browser.close()
            assert not faults


async def screenshot(page, name):
    """Saved only where ANTIPHON_SCREENSHOTS names a folder."""
    if folder := os.environ.get("ANTIPHON_SCREENSHOTS"):
        await page.screenshot(path=Path(folder) / f"{name}.png", animations="disabled")
