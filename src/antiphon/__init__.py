"""A runtime for live, full-duplex voice agents. Each name loads on first use, so importing this costs nothing."""

from importlib import import_module

TYPE_CHECKING = False  # type checkers know the name, and importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from antiphon.agent.agent import Agent as Agent
    from antiphon.agent.call import Call as Call
    from antiphon.agent.call import CallResult as CallResult
    from antiphon.agent.consent import Consent as Consent
    from antiphon.agent.context import ToolContext as ToolContext
    from antiphon.agent.hooks import Hook as Hook
    from antiphon.agent.hooks import HookEvent as HookEvent
    from antiphon.agent.hooks import HookPoint as HookPoint
    from antiphon.agent.hooks import hook as hook
    from antiphon.agent.mcp import McpServer as McpServer
    from antiphon.agent.profiles import Budget as Budget
    from antiphon.agent.profiles import Profile as Profile
    from antiphon.agent.tasks import Task as Task
    from antiphon.agent.tasks import TaskRecord as TaskRecord
    from antiphon.agent.tasks import task as task
    from antiphon.agent.tasks import think as think
    from antiphon.agent.tools import Tool as Tool
    from antiphon.agent.tools import tool as tool
    from antiphon.app.api import open_session as open_session
    from antiphon.app.api import run as run
    from antiphon.app.background.notifying import notify as notify
    from antiphon.app.background.tasks.context import TaskContext as TaskContext
    from antiphon.app.config import Config as Config
    from antiphon.app.config import load_config as load_config
    from antiphon.app.dialling import dial as dial
    from antiphon.app.host import Host as Host
    from antiphon.app.server.application import create_app as create_app
    from antiphon.core.context import Entry as Entry
    from antiphon.core.context import Message as Message
    from antiphon.core.context import ToolExchange as ToolExchange
    from antiphon.errors import AntiphonError as AntiphonError
    from antiphon.errors import ConfigError as ConfigError
    from antiphon.errors import ProviderError as ProviderError
    from antiphon.errors import StoreError as StoreError
    from antiphon.errors import ToolError as ToolError
    from antiphon.ports.ledger import Operation as Operation
    from antiphon.runtime.events import Event as Event
    from antiphon.runtime.session import Session as Session
    from antiphon.words.approval import judge_reply as judge_reply

_NAMES = {
    "agent.agent": ["Agent"],
    "agent.call": ["Call", "CallResult"],
    "agent.consent": ["Consent"],
    "agent.context": ["ToolContext"],
    "agent.hooks": ["Hook", "HookEvent", "HookPoint", "hook"],
    "agent.mcp": ["McpServer"],
    "agent.profiles": ["Budget", "Profile"],
    "agent.tasks": ["Task", "TaskRecord", "task", "think"],
    "agent.tools": ["Tool", "tool"],
    "app.api": ["open_session", "run"],
    "app.background.tasks.context": ["TaskContext"],
    "app.background.notifying": ["notify"],
    "app.config": ["Config", "load_config"],
    "app.dialling": ["dial"],
    "app.host": ["Host"],
    "app.server.application": ["create_app"],
    "core.context": ["Entry", "Message", "ToolExchange"],
    "errors": ["AntiphonError", "ConfigError", "ProviderError", "StoreError", "ToolError"],
    "ports.ledger": ["Operation"],
    "runtime.events": ["Event"],
    "runtime.session": ["Session"],
    "words.approval": ["judge_reply"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'antiphon' has no attribute {name!r}")
        return getattr(import_module(f"antiphon.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
