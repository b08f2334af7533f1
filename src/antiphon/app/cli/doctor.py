"""`antiphon doctor`: finds what would stop a call, before anybody makes one."""

import argparse

from antiphon.app.cli.options import add_agent_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_agent_arguments(parser)
    parser.add_argument("--live", action="store_true", help="also hold one short real turn with the provider")


async def run(args: argparse.Namespace) -> int:
    from antiphon.app.doctor import examine

    failed = False
    async for finding in examine(args.agent, args.config, live=args.live):
        print(f"{finding.verdict:<5} {finding.subject:<14} {' '.join(finding.detail.split())}", flush=True)
        failed |= finding.verdict == "FAIL"
    return int(failed)
