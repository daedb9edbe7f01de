import copy

import pytest

from riskbound._runtime.errors import DataWarning, InputError, collecting_warnings, warn


def test_a_collected_warning_is_raised_again_in_its_own_category():
    with collecting_warnings() as outer:
        with collecting_warnings() as inner:
            warn("first", FutureWarning)
            warn("second")
        for message in copy.deepcopy(inner):
            warn(message)
    assert outer == ["first", "second"]
    for message, category in zip(outer, [FutureWarning, DataWarning], strict=True):
        with pytest.warns(category, match=message):
            warn(message)


def test_errors_and_warnings_spell_out_control_characters():
    assert str(InputError("no column a\x1b[2J\u202e")) == r"no column a\x1b[2J\u202e"
    with pytest.warns(DataWarning, match=r"^a\\x07\\r$"):
        warn("a\a\r")
