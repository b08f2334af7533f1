"""Arguments that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_config_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="the configuration (default: ./antiphon.toml)")


def add_agent_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the agent file and the configuration. The command then finds the loaded agent in `args.agent`."""
    parser.add_argument(
        "agent_file",
        nargs="?",
        type=Path,
        metavar="AGENT.py",
        help="a file that defines an Agent (default: a built-in assistant)",
    )
    add_config_argument(parser)


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be a whole number from {least} to {most}")
        return int(text)

    return number


port_number = whole_number(0, 65_535)
