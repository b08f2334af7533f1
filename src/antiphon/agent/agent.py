"""The agent: what it is told, what it can do, and how it behaves on a call."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, get_args

from antiphon.agent.call import Call, CallResult
from antiphon.agent.consent import Consent
from antiphon.agent.hooks import Hook
from antiphon.agent.profiles import Budget, Profile
from antiphon.agent.tasks import Task
from antiphon.agent.tools import Approver, ToolSource
from antiphon.errors import ConfigError
from antiphon.ports.ledger import Operation
from antiphon.ports.provider import Route
from antiphon.words.phrases import check_phrases


@dataclass(frozen=True)
class Agent:
    instructions: str = ""
    tools: Sequence[ToolSource] = ()
    _: KW_ONLY
    name: str = "assistant"
    description: str = ""  # tells other agents when to hand over to this one
    provider: str | None = None  # a configured record or a bare type; None takes the configuration's
    route: Route = "standard"
    greeting: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # fill `{name}` in the instructions and greeting

    language: str | None = None  # only a hint
    vocabulary: Sequence[str] = ()
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    phrases: Mapping[str, str] = field(default_factory=dict)  # reword the runtime's own lines, such as "holding"
    interruptible: bool = True  # False: what the user says waits until the agent has finished

    profiles: Mapping[str, Profile] = field(default_factory=dict)  # "default" serves calls that name none
    budget: Budget = field(default_factory=Budget)
    consent: Consent = field(default_factory=Consent)
    hooks: Sequence[Hook] = ()
    approver: Approver | None = None
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # for tools, through `ctx.secret`

    tasks: Sequence[Task] = ()  # work that the model can start in the background
    memory: bool = False  # tools to remember, recall and forget, within the profile's scope

    handovers: Sequence["Agent"] = ()
    transfer_to: str | None = None  # a person's phone number, SIP address or queue
    can_end_call: bool = False
    idle_prompt_s: float | None = None
    idle_end_s: float | None = 300

    # Each may be a plain function or a coroutine function.
    on_call: Callable[[Call], "Agent | Awaitable[Agent | None] | None"] | None = None  # picks the call's agent
    on_start: Callable[[Any], Awaitable[None] | None] | None = None  # gets the live `Session`, on the event loop
    on_end: Callable[[CallResult], Awaitable[None] | None] | None = None
    # Rebuilds the agent that `on_call` made, to settle one of its writes after a crash.
    on_recover: Callable[[Operation], "Agent | Awaitable[Agent | None] | None"] | None = None

    def __post_init__(self) -> None:
        """Slips that would otherwise be misread, or fail in the middle of a call."""
        for name in ("tools", "vocabulary", "hooks", "tasks", "handovers"):
            if isinstance(value := getattr(self, name), str) or not isinstance(value, Collection):
                raise ConfigError(f"Agent's {name} must be a list, even of one. Write {name}=[...].")
        for name, kind in (("instructions", str), ("budget", Budget), ("consent", Consent)):
            if not isinstance(value := getattr(self, name), kind):
                raise ConfigError(f"Agent's {name} is of type {type(value).__name__}. Give a {kind.__name__}.")
        for name, values, member, remedy in (
            ("profiles", self.profiles.values(), Profile, "Give each as Profile(...)"),
            ("hooks", self.hooks, Hook, "Decorate each with @hook"),
            ("handovers", self.handovers, Agent, "Give each as Agent(...)"),
            ("secrets", self.secrets.values(), str, "Give strings, and check that their variables are set"),
        ):
            if wrong := [type(value).__name__ for value in values if not isinstance(value, member)]:
                raise ConfigError(f"One of Agent's {name} is of type {wrong[0]}. {remedy}.")
        for name in ("idle_prompt_s", "idle_end_s"):
            if (seconds := getattr(self, name)) is not None and seconds <= 0:
                raise ConfigError(f"Agent's {name} must be over 0. Write {name}=None to turn it off.")
        check_phrases(self.phrases)
        if self.route not in get_args(Route):
            raise ConfigError(f"Agent has no route {self.route!r}. Choose from {', '.join(get_args(Route))}.")

    def reachable(self) -> list["Agent"]:
        """This agent, and those that it can hand over to, however indirectly."""
        agents = [self]
        for agent in agents:
            agents += [other for other in agent.handovers if not any(other is seen for seen in agents)]
        return agents

    def find(self, name: str) -> "Agent | None":
        return next((agent for agent in self.reachable() if agent.name == name), None)
