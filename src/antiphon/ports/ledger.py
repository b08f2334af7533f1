"""The write-ahead ledger of operations."""

from typing import Protocol


class Ledger(Protocol): ...
