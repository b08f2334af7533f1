"""Text from callers and backends, made fit for a terminal."""


def printable(text: str) -> str:
    """It can neither steer the terminal nor start a line of its own."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)
