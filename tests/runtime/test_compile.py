import subprocess
import sys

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
RUN = "from loops.caller import twice; print(twice(), len(twice.stats.cache_hits))"


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    def run():
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (tmp_path / "loops").mkdir()
    (tmp_path / "loops/caller.py").write_text(CALLER)
    (tmp_path / "loops/callee.py").write_text(CALLEE.format(1))
    assert [run(), run()] == [["2", "0"], ["2", "1"]]
    (tmp_path / "loops/callee.py").write_text(CALLEE.format(5))
    assert run() == ["10", "0"]
