"""An expectation: which facts it is about, and what must be true of them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from antiphon.testing.scenarios.judging import conditions, misspellings
from antiphon.testing.scenarios.judging.conditions import SLACK, Unknown, evaluate, finds, holds
from antiphon.testing.scenarios.judging.facts import AT_THE_BACKEND, KINDS, TIMES, Fact, Record
from antiphon.testing.scenarios.judging.misspellings import suggestion


def _amount(amount: float | str) -> float | str:
    conditions.names_in(amount)
    return amount


Pattern = Annotated[str, AfterValidator(conditions.check_pattern)]
Amount = Annotated[float | str, AfterValidator(_amount)]
Name = Annotated[str, Field(pattern=f"^{conditions.NAME}$")]
Status = Literal["passed", "failed", "gap", "skipped"]

QUOTES = "Put quotes round text that holds , ? : or brackets"


class Part(BaseModel):
    """Any part of a scenario file."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


@dataclass(frozen=True, slots=True)
class Verdict:
    check: str
    status: Status
    detail: str = ""
    line: int | None = None


class Check(Part):
    """Written as `{KIND: pattern, FIELD: condition, ...}`."""

    kind: str
    pattern: Pattern = ""
    where: dict[str, Any] = {}
    after: Amount | None = None
    before: Amount | None = None
    pick: Literal["first", "last"] | None = None
    count: int | str = "at least 1"
    fields: dict[str, Any] = {}
    name: Name | None = Field(None, alias="as")
    gap: str | None = Field(None, alias="unless_gap")
    source: str = ""
    line: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, written: Any) -> Any:
        if not isinstance(written, dict) or not written:
            raise ValueError("an expectation is a mapping, such as {speech: hello, starts: at most 1}")
        (kind, pattern), *rest = written.items()
        if kind not in KINDS:
            raise ValueError(f"an expectation cannot begin with {kind!r}{suggestion(kind, list(KINDS))}")
        if bare := [key for key, value in rest if value is None]:
            raise ValueError(f"{bare[0]!r} has no value. {QUOTES}")
        own = ("where", "after", "before", "pick", "count", "as", "unless_gap")
        return {
            "kind": kind,
            "pattern": "" if pattern in (None, "any") else pattern,
            "fields": {key: value for key, value in rest if key not in own},
            "source": ", ".join(f"{key}: {value}" for key, value in written.items()),
            "line": getattr(written, "line", None),
            **{key: value for key, value in rest if key in own},
        }

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        self.names()
        if self.count == 0 and self.fields:
            raise ValueError(f"with `count: 0`, put {next(iter(self.fields))} inside `where: {{...}}`")
        return self

    def names(self) -> list[str]:
        """Those that it refers to."""
        known = {"text": str, **TIMES, **KINDS[self.kind]}
        names = conditions.validate(self.count, float)
        for field, condition in (*self.where.items(), *self.fields.items()):
            if field not in known and self.kind != "event":
                raise ValueError(f"{self.kind} has no {field!r}{suggestion(field, list(known))}")
            names += conditions.validate(condition, known.get(field))
        limits = (limit for limit in (self.after, self.before) if limit is not None)
        return names + [name for limit in limits for name in conditions.names_in(limit)]

    def select(self, record: Record) -> list[Fact]:
        """A fact is inside the window if any part of it is."""
        facts = [fact for fact in record.of(self.kind) if finds(self.pattern, fact.text)]
        if self.after is not None:
            facts = [fact for fact in facts if fact.ends - record.zero > evaluate(self.after, record) + SLACK]
        if self.before is not None:
            facts = [fact for fact in facts if fact.starts - record.zero < evaluate(self.before, record) - SLACK]
        for field, condition in self.where.items():
            facts = [fact for fact in facts if holds(condition, record.value(fact, field), record)]
        return {"first": facts[:1], "last": facts[-1:], None: facts}[self.pick]

    def judge(self, record: Record, gaps: list[str]) -> Verdict:
        """A failure is put down to a gap only if the session reported that gap when it opened."""
        try:
            fault = self._fault(record)
        except (Unknown, ValueError) as error:
            fault = str(error)
        status: Status = "passed" if not fault else "gap" if self.gap in gaps else "failed"
        return Verdict(self.source, status, f"{self.gap}: {fault}" if status == "gap" else fault, self.line)

    def _misspelling(self, record: Record) -> str:
        if self.kind == "event":
            return misspellings.of_an_event(self.pattern, self.where, record)
        return misspellings.of_a_tool(self.pattern, record) if self.kind in AT_THE_BACKEND else ""

    def _fault(self, record: Record) -> str:
        facts = self.select(record)
        if misspelling := not facts and self._misspelling(record):
            return misspelling
        if self.name and facts:
            record.named[self.name] = facts[0]
        if not holds(self.count, len(facts), record):
            shown = "; ".join(record.describe(fact, self.pattern) for fact in (facts or record.of(self.kind))[:6])
            return f"found {len(facts)}" + (f"{': ' if facts else ' among: '}{shown}" if shown else "")
        for fact in facts:
            for field, condition in self.fields.items():
                if not holds(condition, value := record.value(fact, field), record):
                    shown = f"{value:.3f}" if isinstance(value, float) else repr(value)[-600:]
                    return f"{field} is {shown} for {record.describe(fact)}"
        return ""
