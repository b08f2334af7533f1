"""`antiphon devices`: the names that `[audio]` can use."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    from antiphon.transports.device.hardware import Kind, SoundSystem

    system = SoundSystem()
    keys: dict[Kind, str] = {"microphone": "input_device", "speaker": "output_device"}
    for kind, key in keys.items():
        print(f"{kind.capitalize()}s ([audio] {key}):")
        lines = [f"{each.name} ({each.rate} Hz)" if each.rate else each.name for each in system.devices(kind)]
        for line in lines or ["none found"]:
            print(f"  {line}")
