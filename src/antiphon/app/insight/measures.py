"""Everything that is measured. Reports, Prometheus and OpenTelemetry all take their names from here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True, eq=False)
class Measure:
    name: str
    kind: Literal["time", "count", "level"]  # a time is in milliseconds, and a level can fall
    meaning: str
    labels: tuple[str, ...] = ()


END_OF_TURN = Measure("end_of_turn", "time", "From the end of speech until the turn is taken as over")
WAIT = Measure("wait", "time", "From the end of speech to the first sound of the answer")
STAGE = Measure("wait_stage", "time", "The part of the wait that each stage took", ("stage",))
HOLDING_WAIT = Measure("holding_wait", "time", "From the end of speech to the first sound of a holding phrase")
STOP = Measure("stop", "time", "From the onset of overlapping speech until playback is stopped")
TOOL_WAIT = Measure("tool_wait", "time", "From a tool's start to its result", ("tool", "status"))

TURNS = Measure("turns", "count", "Turns of the user")
REPAIRS = Measure("repairs", "count", "Turns in which the user corrects the agent or asks it to repeat")
CUT_OFFS = Measure("cut_offs", "count", "Turns that were ended just before the user went on")
RESPONSES = Measure("responses", "count", "Responses that the user began to hear")
INTERRUPTIONS = Measure("interruptions", "count", "Responses that the user cut short")
FALSE_STOPS = Measure("false_stops", "count", "Pauses for overlapping sound, after which the response went on")
RECONNECTS = Measure("reconnects", "count", "Provider connections lost, restored and rotated", ("outcome",))
RESUMES = Measure("resumes", "count", "Listeners that dropped, and listeners that came back", ("outcome",))
ERRORS = Measure("errors", "count", "Errors that a session reported", ("code",))
BREACHES = Measure("objective_breaches", "count", "Times that a latency objective was missed", ("objective",))
USAGE = Measure("usage", "count", "Tokens, seconds and characters, withdrawn replies included", ("unit",))
COST = Measure("cost", "count", "Usage at the configured prices")
ENDED = Measure("sessions_ended", "count", "Sessions that have ended", ("reason", "completed"))
SUCCESS = Measure("tasks", "count", "Sessions whose application said if the task succeeded", ("success",))
LIVE = Measure("sessions_live", "level", "Sessions in progress")

MEASURES = tuple(each for each in vars().copy().values() if isinstance(each, Measure))

# In seconds. Close together from 0.3 to 2, where a listener can tell the difference.
BUCKETS_S = (0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.25, 1.5, 2, 3, 5, 10, 30)

# Takes a measure, a value and the values of the measure's labels.
Sink = Callable[[Measure, float, tuple[str, ...]], None]
