"""The options that override the readers' guesses."""

import codecs
from dataclasses import dataclass

from riskbound._runtime.errors import InputError, listing

FORMATS = ("csv", "tsv", "excel", "parquet", "arff", "libsvm", "npz")
WHITESPACE = " "
DAY_FIRST = {"day-first": True, "month-first": False}

_FORMAT_NAMES = {"xlsx": "excel", "xls": "excel", "svmlight": "libsvm"}
_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": WHITESPACE,
    "whitespace": WHITESPACE,
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}
_DECIMAL_NAMES = {"point": ".", "dot": ".", "comma": ","}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. None leaves the choice to the reader."""

    format: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    missing: tuple[str, ...] = ()
    sheet: str | int | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        self._respell()
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format must be one of {listing(FORMATS)}, not {self.format!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *DAY_FIRST):
            raise InputError(
                f"--date-order must be day-first or month-first, not {self.date_order!r}."
            )
        if self.separator is not None and not _can_separate(self.separator):
            raise InputError(
                f"--separator must be one ASCII character, 'tab' or 'space', "
                f"not {self.separator!r}."
            )
        if self.skip_rows is not None and not (
            isinstance(self.skip_rows, int) and self.skip_rows >= 0
        ):
            raise InputError(f"--skip-rows must be 0 or more, not {self.skip_rows!r}.")
        if self.encoding is not None and not _is_text_encoding(self.encoding):
            raise InputError(
                f"--encoding {self.encoding!r} is not known. Try utf-8, utf-16 or windows-1252."
            )

    def _respell(self) -> None:
        aliases = {
            "format": _FORMAT_NAMES,
            "separator": _SEPARATOR_NAMES,
            "decimal": _DECIMAL_NAMES,
        }
        for field, names in aliases.items():
            if (given := getattr(self, field)) is not None:
                word = str(given).lower() if len(str(given)) > 1 else str(given)
                object.__setattr__(self, field, names.get(word, word))
        missing = [] if self.missing is None else self.missing
        spellings = [missing] if isinstance(missing, str | int | float) else missing
        object.__setattr__(self, "missing", tuple(str(text).strip() for text in spellings))


def _can_separate(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n\0'


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)
        codecs.getincrementaldecoder(name)
    except (LookupError, ValueError, TypeError):
        return False
    return True


GUESS_EVERYTHING = ReadOptions()
