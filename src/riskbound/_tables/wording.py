"""Users' text, and counts, as they are written in messages."""


def quoted(value: object, most: int = 40) -> str:
    """A user's text for a message: shortened, and with control characters made visible."""
    text = str(value)
    return repr(text if len(text) <= most else text[:most] + "...")


def plural(count: int, noun: str, nouns: str = "") -> str:
    """Such as "1 row" or "3 rows"."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"
