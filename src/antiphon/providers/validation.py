"""Checks a record against its settings, and says in one line what is wrong. No value is ever quoted."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from antiphon.errors import ConfigError

M = TypeVar("M", bound=BaseModel)


def validate(settings: type[M], record: Mapping[str, Any], table: str) -> M:
    try:
        return settings.model_validate(record)
    except ValidationError as failure:
        # A misspelt key also leaves the right one missing, and the misspelling is the better clue.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        problem = _describe(settings, error)
        raise ConfigError(f"In [{table}], {problem}{'' if problem.endswith(('.', '?')) else '.'}") from None


def nearest(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    close = get_close_matches(word.lower(), known, n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Choose from {', '.join(known)}."


def _describe(settings: type[BaseModel], error: ErrorDetails) -> str:
    model, path = _locate(settings, error["loc"])
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return f'"{path}" is not a setting. {nearest(str(error["loc"][-1]), model.model_fields)}'
        case "missing":
            return f'"{path}" is missing. Add it'
        case "union_tag_not_found" | "model_attributes_type":
            return f'"{path}" needs a type. Write it as a table, such as {{ type = "openai" }}'
        case "union_tag_invalid":
            kinds = context["expected_tags"].replace("'", "").split(", ")
            return f'"{path}" has an unknown type. {nearest(context["tag"], kinds)}'
        case "value_error":
            return f'"{path}" {context["error"]}' if path else str(context["error"])
        case _:
            return f'"{path}" is wrong. {error["msg"]}'


def _locate(model: type[BaseModel], location: Iterable[int | str]) -> tuple[type[BaseModel], str]:
    """The innermost table on the way to an error, and the key as the user wrote it."""
    path = ""
    inner: list[type[BaseModel]] = []
    for step in location:
        if isinstance(step, int):
            path += f"[{step}]" if step else ""
        elif tagged := [table for table in inner if step in _tags(table)]:
            model, inner = tagged[0], []
        elif step != "[key]":
            path += f".{step}"
            if len(inner) == 1:
                model, inner = inner[0], []
            if step in model.model_fields:
                inner = list(_tables(model.model_fields[step].annotation))
    return model, path.lstrip(".")


def _tags(table: type[BaseModel]) -> tuple[str, ...]:
    return get_args(table.model_fields["type"].annotation) if "type" in table.model_fields else ()


def _tables(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _tables(argument)
