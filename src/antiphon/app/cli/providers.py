"""`antiphon providers`: the provider types, what each can do, and the settings that it takes."""

import argparse
import json
from typing import Any

from antiphon.errors import ConfigError
from antiphon.providers import registry
from antiphon.providers.validation import nearest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("type", nargs="?", help="show this type's capabilities and settings")
    parser.add_argument("--json", action="store_true", help="print full descriptions, with settings as JSON Schema")


def run(args: argparse.Namespace) -> None:
    known = registry.descriptors()
    if args.type and args.type not in known:
        raise ConfigError(f'There is no provider type "{args.type}". {nearest(args.type, known)}')
    described = [registry.describe(known[args.type])] if args.type else registry.describe_all()
    if args.json:
        print(json.dumps(described, indent=2))
    elif args.type:
        _print_one(described[0])
    else:
        _print_rows([(entry["type"], entry["summary"]) for entry in described])
        print("\nFor the capabilities and settings of one, run: antiphon providers TYPE")


def _print_one(entry: dict[str, Any]) -> None:
    print(f"{entry['type']}: {entry['summary']}\n")
    facts = ("turn_controls", "features", "voices", "languages")
    _print_rows([(fact.replace("_", " "), ", ".join(entry[fact])) for fact in facts if entry[fact]])
    print("\nSettings")
    schema = entry["settings"]
    _print_rows(
        [(name, _explain(field, name in schema.get("required", ()))) for name, field in schema["properties"].items()]
    )


def _explain(field: dict[str, Any], required: bool) -> str:
    forms = field.get("anyOf", [field])
    choices = [str(choice) for form in forms for choice in form.get("enum", ())]
    notes = [
        "description" in field and f"{field['description'].rstrip('.')}.",
        required and "Required.",
        any(form.get("writeOnly") for form in forms) and 'Secret: write "$VARIABLE".',
        choices and f"One of {', '.join(choices)}.",
        field.get("default") not in (None, "", [], {}) and f"Default {json.dumps(field['default'])}.",
    ]
    return " ".join(note for note in notes if note) or "Optional."


def _print_rows(rows: list[tuple[str, str]]) -> None:
    width = max((len(name) for name, _ in rows), default=0)
    for name, text in rows:
        print(f"  {name:<{width}}  {text}")
