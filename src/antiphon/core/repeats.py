"""Tells a model that repeats itself from a user who wants the same thing twice.

The difference is what the user knew. Somebody who has heard the outcome and then asks for something may want it
again, and gets a read-back that says so. Until then a repeat is answered with the first result.
"""

from dataclasses import dataclass


@dataclass(slots=True)
class Done:
    call_id: str
    rounds_before: int  # a reply made after more rounds than this knows the outcome
    told: bool = False
    replayed: bool = False
    user_spoke: bool = False
    wanted_again: bool = False


class Repeats:
    def __init__(self) -> None:
        self._done: dict[tuple[str, int], Done] = {}

    def remember(self, call_id: str, tool: str, arguments: int, rounds_before: int, *, told: bool = False) -> None:
        self._done[tool, arguments] = Done(call_id, rounds_before, told=told)

    def twin(self, tool: str, arguments: int) -> Done | None:
        return self._done.get((tool, arguments))

    def just_ran(self, tool: str) -> bool:
        """If so, a read-back of other values would come where the user expects the receipt, and could catch a yes."""
        return any(name == tool and not done.user_spoke for (name, _), done in self._done.items())

    def replay(self, done: Done, rounds_before: int) -> None:
        done.replayed, done.told, done.rounds_before = True, False, rounds_before

    def reply_heard(self, results_seen: int) -> None:
        for done in self._done.values():
            done.told |= results_seen > done.rounds_before

    def user_spoke(self, *, only_yes: bool) -> None:
        """A spare yes asks for nothing, unless the user has just been told that the thing is already done."""
        for done in self._done.values():
            done.user_spoke |= done.told or not only_yes
            done.wanted_again |= done.told and (done.replayed or not only_yes)
