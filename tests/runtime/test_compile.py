import importlib
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

CALLEE = """
from riskbound._runtime.compile import compiled
@compiled
def constant():
    return {}
"""
CALLER = """
from riskbound._runtime.compile import compiled
from loops.callee import constant
@compiled
def twice():
    return 2 * constant()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the two loops afresh, as a new process would; return the value and the cache hits."""

    def run(constant):
        if constant is not None:
            (tmp_path / "loops/callee.py").write_text(CALLEE.format(constant))
        importlib.invalidate_caches()
        try:
            twice = importlib.import_module("loops.caller").twice
            return twice(), len(twice.stats.cache_hits)
        finally:
            for name in ("loops", "loops.caller", "loops.callee"):
                del sys.modules[name]

    (tmp_path / "loops").mkdir()
    (tmp_path / "loops/caller.py").write_text(CALLER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    return run


def test_the_cache_is_used_until_a_callee_in_another_file_changes(run):
    assert [run(1), run(None), run(5)] == [(2, 0), (2, 1), (10, 0)]


def flip_a_middle_byte(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: b""),
        ("nbi", lambda data: data[:-20]),
        ("nbc", lambda data: bytes(len(data))),
        ("nbc", flip_a_middle_byte),
    ],
)
def test_a_damaged_cache_is_compiled_again_and_mended(run, tmp_path, suffix, damage):
    run(1)
    for file in tmp_path.rglob(f"*.{suffix}"):
        file.write_bytes(damage(file.read_bytes()))
    assert [run(None), run(None)] == [(2, 0), (2, 1)]


def test_old_machine_code_is_not_used_after_a_failed_write(run, monkeypatch):
    def full_disk(*arguments):
        raise OSError("No space left on device")

    run(1)
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full_disk)
        assert run(50) == (100, 0)
    assert [run(None), run(None)] == [(100, 0), (100, 1)]
