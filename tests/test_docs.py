"""The manual as a reader uses it: its programs run, its configurations load and its links lead somewhere."""

import asyncio
import os
import re
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from antiphon.app.config import load_config
from antiphon.app.config.records import provider_record
from antiphon.providers.registry import create_provider
from tests.server.serving import KEY, serving

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
AS_A_PROGRAM = "import runpy, tests.app.scripted_type; runpy.run_path('example.py', run_name='__main__')"


def blocks(language):
    for page, text in PAGES.items():
        found = [code for written_in, code in FENCED.findall(text) if written_in == language]
        yield from (pytest.param(code, id=f"{page.stem}-{number}") for number, code in enumerate(found, 1))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


async def run(code, folder, *arguments):
    (folder / "example.py").write_text(code, "utf-8")
    variables = {"PYTHONPATH": str(ROOT), "ANTIPHON_DATA_DIR": str(folder), "ANTIPHON_API_KEY": KEY, "no_proxy": "*"}
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    program = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, cwd=folder, env=os.environ | variables, **pipes
    )
    output = (await program.communicate())[0].decode()
    assert program.returncode == 0, output
    return output


@pytest.mark.parametrize("code", list(blocks("python")))
async def test_the_program_runs(code, tmp_path):
    if "import pytest" in code:
        (tmp_path / "evals").mkdir()
        (tmp_path / "evals" / "greeting.yaml").write_text(
            "{title: A greeting, model: [{to: hello, say: Welcome.}], steps: [ask: hello], expect: [speech: Welcome]}"
        )
        assert "1 passed" in await run(code, tmp_path, "-m", "pytest", "example.py")
    elif "http://127.0.0.1:8000" in code:
        async with serving() as site:
            assert "Hello." in await run(code.replace("http://127.0.0.1:8000", site.url), tmp_path, "example.py")
    elif "run(agent)" in code:
        assert "Agent: " in await run(code, tmp_path, "-c", AS_A_PROGRAM, "--say", "Hello.", "--output", "answer.wav")
    else:
        await run(code, tmp_path, "-c", AS_A_PROGRAM)


@pytest.mark.parametrize("text", list(blocks("toml")))
async def test_the_configuration_loads(text, tmp_path, monkeypatch):
    if "project" in tomllib.loads(text):
        return  # a plug-in's pyproject.toml
    for variable in re.findall(r"\$([A-Z_]+)", text):
        monkeypatch.setenv(variable, "A" * 43 + "=")  # also a well-formed public key
    (tmp_path / "antiphon.toml").write_text(text, "utf-8")
    config = load_config(tmp_path / "antiphon.toml")
    for name in {config.voice_model.provider, *config.voice_model.fallbacks, *config.voice_model_providers}:
        await create_provider(name, provider_record(config, name)).close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    broken = []
    for link in map(urlsplit, re.findall(r"\]\((\S+?)\)", FENCED.sub("", PAGES[page]))):
        target = page.parent / link.path if link.path else page
        if not link.scheme and not (target.exists() and (not link.fragment or link.fragment in anchors(target))):
            broken.append(link.geturl())
    assert not broken
