"""`antiphon serve`: the web pages and every network endpoint."""

import argparse

from antiphon.app.cli.options import add_agent_arguments, port_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_agent_arguments(parser)
    parser.add_argument("--host", metavar="ADDRESS", help="where to listen (default: 127.0.0.1, this machine only)")
    parser.add_argument("--port", type=port_number, metavar="N", help="the port (default: 8000; 0 takes any free one)")


async def run(args: argparse.Namespace) -> None:
    from antiphon.app.config import load_config
    from antiphon.app.host import Host
    from antiphon.app.server.process import serve

    config = load_config(args.config)
    given = {name: value for name in ("host", "port") if (value := getattr(args, name)) is not None}
    await serve(Host(args.agent, config.model_copy(update={"server": config.server.model_copy(update=given)})))
