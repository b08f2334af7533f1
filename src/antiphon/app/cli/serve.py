"""`antiphon serve`: the web pages and every network endpoint."""

import argparse
import sys
from collections.abc import Awaitable

from antiphon.app.cli.options import add_agent_arguments, port_number, whole_number
from antiphon.app.cli.starting import importing
from antiphon.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_agent_arguments(parser)
    parser.add_argument(
        "--host", type=_address, metavar="ADDRESS", help="where to listen (default: 127.0.0.1, this machine only)"
    )
    parser.add_argument("--port", type=port_number, metavar="N", help="the port (default: 8000; 0 takes any free one)")
    parser.add_argument(
        "--workers", type=whole_number(1, 256), metavar="N", help="processes; use one for each core (default: 1)"
    )


def run(args: argparse.Namespace) -> Awaitable[None] | None:
    """Not a coroutine function, because workers must be forked before any event loop runs."""
    from antiphon.app.agent_file import load_agent
    from antiphon.app.config import load_config
    from antiphon.app.host import Host

    config = load_config(args.config)
    given = {name: value for name in ("host", "port", "workers") if (value := getattr(args, name)) is not None}
    config = config.model_copy(update={"server": config.server.model_copy(update=given)})
    with importing():
        host = Host(args.agent, config)  # also with workers, so that a wrong record is reported once
        from antiphon.app.server.process import serve
    if config.server.workers == 1:
        return serve(host)
    if sys.platform == "win32":
        raise ConfigError("Windows cannot fork workers. Run one server for each core, behind a load balancer.")

    from antiphon.app.cli.running import new_loop
    from antiphon.app.insight.workers import shared_metrics

    def new_host() -> Host:
        # Each worker runs the agent's file afresh, or they would share the connections that it opens.
        return Host(load_agent(args.agent_file) if args.agent_file else args.agent, config)

    with shared_metrics():
        from antiphon.app.server.workers import Supervisor

        Supervisor(config.server, new_host, new_loop).run()
    return None


def _address(text: str) -> str:
    """An empty one, such as an unset variable leaves, would mean every address."""
    if not text.strip():
        raise argparse.ArgumentTypeError("is empty. Give 127.0.0.1 for this machine alone, or 0.0.0.0 for all")
    return text
