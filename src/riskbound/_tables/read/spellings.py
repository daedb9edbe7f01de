"""Which spellings stand for one category or label, and which for none.

Saved models hold `key`s, so a change to that function changes the model format.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

# Missing in any column and in any case, but see `is_missing`.
MISSING_WORDS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "<na>", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(
    ("false", "f", "no", "n", "0"), "false"
)
#: R's missing value, but also North America. The column's other values decide.
NA = frozenset({"NA", "na"})
NO_MATCH = -1

_NAMES = frozenset({"Na", "Nan", "Nat", "nat", "NAT"})
_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212\0", "''\"\"--- ")
# An exponent needs its sign, because 1E2 is as likely to be a code.
_PLAIN_NUMBER = re.compile(r"[+-]?([0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40})([eE][+-][0-9]{1,2})?")
_WHOLE = re.compile(r"\+?(-?[0-9]+)(?:[.,]00?)?")
_FRACTION = re.compile(r".*[0-9][.,]0?[1-9][0-9]*")
# Case means nothing in a word this long, and in a shorter one if it is a usual case.
_LONG_WORD = 5
_SHORT_WORD = 3
# With this many letters in both cases, the difference is meant.
_ALPHABET_PAIRS = 10
_STRAY_SHARE = 0.1


def fold(text: str) -> str:
    """Text without the differences of case, spacing and typography that people ignore."""
    return _tidy(text).casefold()


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_PUNCTUATION).split())


def _without_stop(text: str) -> str:
    text = _tidy(text)
    return text.removesuffix(".") if text.strip(".") else text


def _without_point(text: str) -> str:
    """As `_without_stop`, with 101.0 and +101 as 101."""
    text = _without_stop(text)
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def key(value: Any, decimal: str = ".", keep_case: bool = False) -> str:
    """The loosest form of a value: 101, "0101" and " 101.0" share one."""
    text = _without_stop(str(value))
    number = text.replace(decimal, ".")
    if _PLAIN_NUMBER.fullmatch(number):
        digits = format(Decimal(number), "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return text if keep_case else text.casefold()


def is_missing(text: str) -> bool:
    """Whether the text means "no value" in any column. Sodium and Nat do not."""
    return fold(text) in MISSING_WORDS and text.strip() not in _NAMES | NA


def is_yes_no(spellings: Collection[str]) -> bool:
    """Letters alone must be a pair: F, N, T and Y together are codes for something else."""
    keys = {key(text) for text in spellings}
    letters = {word for word in keys if len(word) == 1 and word.isalpha()}
    paired = letters <= {"y", "n"} or letters <= {"t", "f"}
    return paired and {TRUTH.get(word) for word in keys} == {"true", "false"}


def merge_untidy(counts: Mapping[str, int]) -> dict[str, str]:
    """For each spelling, the first in `counts` that is plainly the same value.

    `counts` has the rows of each spelling, commonest first. 007 and 7 stay apart, and so do 250.1
    and 250.10, Co and CO, and hid and hId.
    """
    # Among codes with fractions, 250 and 250.0 are two codes.
    tidy = _without_stop if any(map(_FRACTION.fullmatch, counts)) else _without_point
    forms = {text: tidy(text) for text in counts}
    cases: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, form in forms.items():
        cases[form.casefold()][form] += counts[text]
    mixed = {word: rows for word, rows in cases.items() if len(rows) > 1}
    untidy = set(mixed) if mixed and is_yes_no(cases) else _untidy_words(mixed)
    first: dict[str, str] = {}
    return {
        text: first.setdefault(form.casefold() if form.casefold() in untidy else form, text)
        for text, form in forms.items()
    }


def _untidy_words(mixed: Mapping[str, Counter[str]]) -> set[str]:
    """Of the words that come in several cases, those in which case is plainly an accident."""
    plain, pairs = set(), set()
    for word, rows in mixed.items():
        letters = sum(character.isalpha() for character in word)
        usual = all(form in (form.lower(), form.upper(), form.title()) for form in rows)
        if letters >= _LONG_WORD or (letters >= _SHORT_WORD and usual):
            plain.add(word)
        elif all(form.islower() or form.isupper() for form in rows):
            pairs.add(word)
    if len(plain) > len(mixed) / 2:
        return set(mixed)
    if sum(len(word) == 1 for word in pairs) >= _ALPHABET_PAIRS:
        return plain
    # m and M alone may be meant, but not beside f and F, nor if one of them is a stray.
    strays = {w for w in pairs if min(mixed[w].values()) < _STRAY_SHARE * mixed[w].total()}
    return plain | (pairs if len(plain | pairs) > 1 else strays)


Form = Callable[[str], str]
KEEPING_CASE: tuple[Form, ...] = (str, _without_stop, _without_point)
IGNORING_CASE: tuple[Form, ...] = (*KEEPING_CASE, lambda text: _without_point(text).casefold())


class Matcher:
    """Finds a text among known ones, by each of `forms` in turn, from strict to loose."""

    def __init__(self, known: Sequence[str], forms: Sequence[Form]) -> None:
        self._lookups = [(form, _positions([form(text) for text in known])) for form in forms]

    def find(self, text: str) -> int:
        """The position of the only known text that fits, or NO_MATCH."""
        for form, positions in self._lookups:
            if (position := positions.get(form(text))) is not None:
                return position
        return NO_MATCH


def _positions(texts: Sequence[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, text in enumerate(texts):
        positions[text] = NO_MATCH if text in positions else position
    return positions
