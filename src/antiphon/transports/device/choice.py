"""Which microphone or speaker to use, as devices come and go."""

from collections.abc import Sequence

from antiphon.errors import AntiphonError
from antiphon.transports.device.hardware import (
    DEFAULT,
    PROMPT_S,
    WAKING_S,
    Device,
    Kind,
    SoundSystem,
    is_monitor,
    matching,
)


class Choice:
    """The order is: the wanted names, the system's default, any other device. Its methods block."""

    def __init__(self, system: SoundSystem, kind: Kind, wanted: str | Sequence[str]) -> None:
        self.kind = kind
        self._system = system
        self._wanted = [name for name in ([wanted] if isinstance(wanted, str) else wanted) if name]

    def first(self) -> Device:
        """At the start nothing stands in for what was asked for, as a misspelt name would then go unnoticed."""
        devices = self._system.devices(self.kind)
        asked_for = matching(self._wanted, devices) if self._wanted else [DEFAULT]
        if working := self._first_working(asked_for if devices else [], WAKING_S):
            return working
        if not devices or (not self._wanted and all(map(is_monitor, devices))):
            raise AntiphonError(
                f"No {self.kind} was found. Connect one, or do without: antiphon talk --say TEXT --output OUT.wav"
            )
        if not asked_for:
            names = ", ".join(device.name for device in devices)
            raise AntiphonError(f"No {self.kind} is called {' or '.join(self._wanted)}. Choose from: {names}.")
        raise AntiphonError(
            f"The {self.kind} ({asked_for[0].name}) is busy or does not respond. "
            "Close whatever is using it, or choose another from `antiphon devices`."
        )

    def is_first(self, device: Device) -> bool:
        """Whether nothing would be preferred to it. This one does not block."""
        return device in matching(self._wanted[:1] or [DEFAULT.name], [device])

    def best(self, in_use: Device | None) -> Device | None:
        """The best device that works now. The one in use is known to, for as long as it is listed."""
        devices = self._system.devices(self.kind)
        others = [device for device in devices if not is_monitor(device)]
        ranked = list(dict.fromkeys([*matching(self._wanted, devices), DEFAULT, *others])) if devices else []
        # With no device at all, one that answers at once beats a better one that may never.
        prompt = None if in_use else self._first_working(ranked, PROMPT_S)
        return prompt or self._first_working(ranked, WAKING_S, in_use)

    def _first_working(
        self, devices: Sequence[Device], patience_s: float, in_use: Device | None = None
    ) -> Device | None:
        working = (each for each in devices if each == in_use or self._system.works(self.kind, each, patience_s))
        return next(working, None)
