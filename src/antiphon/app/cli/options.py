"""Arguments that several commands share."""

import argparse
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


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)
