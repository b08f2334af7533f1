"""The manual's tables say what the descriptors say."""

from dataclasses import asdict
from pathlib import Path

import pytest

from antiphon.providers.registry import descriptors
from antiphon.providers.vendors.shared.provider import VendorSettings

MANUAL = (Path(__file__).parents[3] / "docs" / "vendors.md").read_text(encoding="utf-8")


def rows(start):
    lines = (line for line in MANUAL.splitlines() if line.startswith(start))
    return [[cell.strip() for cell in line.replace("`", "").split("|")[2:-1]] for line in lines]


@pytest.mark.parametrize("kind", ["openai", "xai", "qwen", "gemini", "speko"])
def test_the_tables_match_the_descriptor(kind):
    descriptor = descriptors()[kind]
    fields = descriptor.settings.model_fields
    (variables, model, further), (controls, *flags) = rows(f"| `{kind}` |")
    assert variables.split(", ") == list(descriptor.settings.key_variables)
    assert model == ("none" if fields["model"].is_required() else fields["model"].default)
    assert set(further.split(", ")) == fields.keys() - VendorSettings.model_fields.keys()
    assert controls.split(", ") == list(descriptor.turn_controls)
    names = rows("| Type | Turn control")[0][1:]
    claimed = {name for name, flag in zip(names, flags, strict=True) if flag == "yes"}
    assert claimed == {name for name, has in asdict(descriptor.features).items() if has}
