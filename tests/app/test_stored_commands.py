"""The commands that look into the store, when the terminal, the disk or the configuration is against them."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from antiphon import AntiphonError
from antiphon.app.cli import main
from antiphon.app.cli.listing import new_file


def antiphon(*words, python=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, *python, "-m", "antiphon", *words], check=False, **options)


@pytest.mark.parametrize("command", ["sessions", "operations"])
def test_listing_is_the_default_and_needs_no_other_variable_or_heavy_module(command):
    Path("antiphon.toml").write_text('store.url = "sqlite:///calls.db"\nserver.api_key = "$NEVER_SET"')
    assert main([command, "--json"]) == 0
    listed = antiphon(command, python=["-X", "importtime"])
    assert listed.stdout == f"No {command} found in {Path('calls.db').absolute()}.\n"
    assert not [name for name in ("pydantic", "alembic", "redaction", "postgresql", "numpy") if name in listed.stderr]


@pytest.mark.parametrize("text", ['stroe.url = "sqlite:///calls.db"', 'store.ulr = "sqlite:///calls.db"'])
def test_a_misspelt_store_is_not_taken_for_the_default(text, capsys):
    Path("antiphon.toml").write_text(text)
    assert main(["sessions", "erase", "--principal", "ann"]) == 1
    assert "Did you mean" in capsys.readouterr().err


def test_a_locked_store_can_still_be_read():
    assert main(["sessions"]) == 0
    with closing(sqlite3.connect("data/antiphon.db")) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        assert main(["sessions"]) == 0


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["sessions", "list", "--limit", "0"], "from 1 to 100000"),
        (["sessions", "erase", "--principal", "\udcff"], "not valid text"),
        (["--config", "a.toml", "serve"], "after the command"),
        (["serve", "--host", ""], "is empty"),
    ],
)
def test_a_wrong_argument_gets_one_line(words, told, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    (line,) = capsys.readouterr().err.splitlines()
    assert told in line


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_has_nowhere_to_go_ends_the_command_cleanly():
    with Path("/dev/full").open("w") as full:
        refused = antiphon("sessions", stdout=full)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1) and "No space left" in refused.stderr

    reader, writer = os.pipe()
    os.close(reader)
    Path("bad.toml").write_text("[")
    listed, examined = (antiphon(*words, stdout=writer) for words in (["sessions"], ["doctor", "--config", "bad.toml"]))
    os.close(writer)
    assert (listed.returncode, listed.stderr) == (0, "")
    assert (examined.returncode, examined.stderr) == (141, "")  # it did not pass


def test_a_file_that_cannot_be_finished_is_not_left_half_written():
    with pytest.raises(AntiphonError, match="No space"), new_file(Path("call.wav"), "--output") as file:
        file.write(b"RIFF")
        raise OSError(28, "No space left on device")
    assert not Path("call.wav").exists()
