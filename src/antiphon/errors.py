"""Errors that users meet. Each message is one line that names the cause and the remedy, and holds no secret."""


class AntiphonError(Exception):
    """The commands print these without a traceback."""


class ConfigError(AntiphonError):
    """A setting, an agent or a tool is declared wrongly."""


class StoreError(AntiphonError):
    """The database cannot be opened, read or written."""


class ToolError(AntiphonError):
    """Raised by a tool to say that it certainly did nothing. The model is shown the message."""


class ProviderError(AntiphonError):
    """A model or a vendor failed. Only a retryable failure is tried again."""

    def __init__(self, message: str, *, retryable: bool, code: str = "provider") -> None:
        super().__init__(message)
        self.retryable = retryable
        self.code = code
