"""Reads a function's signature and docstring as a tool's schema, and calls the function with named arguments."""

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any

import docstring_parser
import orjson
from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from antiphon.agent.context import ToolContext
from antiphon.agent.handlers import OnLoop, call_handler
from antiphon.errors import ConfigError, ToolError


class Handler:
    """A user's function that takes the context, if it likes, and arguments by name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", type(function).__name__)
        if not callable(function):
            raise ConfigError(f"Expected a function, not {function!r}. Give a tool's options by name.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigError(f"{self.name} is a generator: return its result instead of yielding it.")
        try:
            declared = inspect.signature(function, eval_str=True).parameters
        except NameError as error:
            raise ConfigError(f"A type hint of {self.name} cannot be read ({error}): import it at the top.") from None
        for each in declared.values():
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise ConfigError(f"{self.name} cannot take '{each}': give every argument a name of its own.")
        self._context = [name for name, each in declared.items() if _is_context(each)]
        self.parameters = {name: each for name, each in declared.items() if name not in self._context}

    async def __call__(self, context: ToolContext, arguments: Mapping[str, Any]) -> Any:
        wanted = {name: arguments[name] for name in self.parameters}
        if isinstance(context, ToolContext) and context.session and not inspect.iscoroutinefunction(self.function):
            context = replace(context, session=OnLoop(context.session))
        return await call_handler(self.function, **dict.fromkeys(self._context, context), **wanted)


def _is_context(parameter: inspect.Parameter) -> bool:
    hint = parameter.annotation
    return parameter.name == "ctx" or hint is ToolContext or ToolContext in typing.get_args(hint)


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and cost a small model its attention."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    """The arguments that a model may give to a function."""

    def __init__(self, handler: Handler) -> None:
        docstring = docstring_parser.parse(inspect.getdoc(handler.function) or "")
        notes = {each.arg_name: each.description for each in docstring.params}
        self.description = (docstring.description or "").strip()
        self._hints: dict[str, Any] = {}
        # Fields go by aliases, so that an argument may be called `json`, `schema` or `copy`.
        fields: dict[str, Any] = {}
        for name, parameter in handler.parameters.items():
            if parameter.annotation is parameter.empty:
                raise ConfigError(f"Argument '{name}' of {handler.name} needs a type hint, such as `{name}: str`.")
            self._hints[name] = parameter.annotation
            details = Field(alias=name, description=notes[name]) if notes.get(name) else Field(alias=name)
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[f"argument_{name}"] = (Annotated[parameter.annotation, details], default)
        config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
        try:
            self._model = create_model(handler.name, __config__=config, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except PydanticUserError as error:
            cause = error.message.splitlines()[0].split(". ")[0]
            raise ConfigError(f"{handler.name} takes a type that JSON cannot carry: {cause}.") from None
        del self.schema["title"]
        if b'"writeOnly":true' in orjson.dumps(self.schema):
            # Its JSON is a row of asterisks, which would be read back, compared and retried in place of the value.
            raise ConfigError(f"{handler.name} takes a SecretStr. Take a str, and name it in sensitive=[...].")

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Typed values with the defaults filled in. The error names the fault, and never quotes a value."""
        try:
            values = self._model.model_validate_json(orjson.dumps(arguments))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
            raise ToolError("; ".join(faults)) from None
        typed = {name: getattr(values, f"argument_{name}") for name in self._hints}
        for name, given in arguments.items():
            # Small models quote their numbers, so types are converted, but true must not become an amount of 1.
            if isinstance(given, bool) and type(typed[name]) in (int, float):
                raise ToolError(f"{name}: Input should be a number")
        return typed

    def restore(self, name: str, stored: Any) -> Any:
        """One argument, from the JSON that the ledger holds."""
        return TypeAdapter(self._hints[name]).validate_json(orjson.dumps(stored))
