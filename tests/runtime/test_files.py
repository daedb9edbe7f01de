import signal
import subprocess
import sys

import pytest

from riskbound._runtime.files import atomic_write, free_name
from riskbound._runtime.memory import require_memory


def write(path, text, error=None):
    with atomic_write(path) as scratch:
        scratch.write_text(text)
        if error:
            raise error


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    write(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "a", "new", KeyboardInterrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_links_and_permissions_survive(tmp_path):
    write(tmp_path / "a", "old")
    (tmp_path / "a").chmod(0o600)
    (tmp_path / "link").symlink_to("a")
    write(tmp_path / "link", "new")
    assert (tmp_path / "a").read_text() == "new"
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_free_name_counts_up(tmp_path):
    for _ in range(3):
        free_name(tmp_path / "a.txt").touch()
    assert {path.name for path in tmp_path.iterdir()} == {"a.txt", "a-2.txt", "a-3.txt"}


def test_an_impossible_job_is_refused_with_its_remedy():
    with pytest.raises(ValueError, match=r"The job needs about 1048576\.0 GiB.*Shrink it"):
        require_memory(2**50, "The job", "Shrink it.")


def test_a_read_only_file_is_kept_even_from_the_superuser(tmp_path):
    write(tmp_path / "a", "old")
    (tmp_path / "a").chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        write(tmp_path / "a", "new")
    assert (tmp_path / "a").read_text() == "old"


TERMINATED = """
import signal, sys, tempfile
from riskbound._runtime.files import atomic_write
from riskbound._runtime.scratch import scratch_folder
signal.signal(number := int(sys.argv[1]), signal.SIG_DFL)
tempfile.tempdir = "."
with atomic_write("a") as scratch, scratch_folder() as folder:
    scratch.write_text("new"), (folder / "part").write_text("new")
    signal.raise_signal(number)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminated_process_dies_of_its_signal_and_leaves_no_scratch(tmp_path, name):
    write(tmp_path / "a", "old")
    number = int(getattr(signal, name))
    ended = subprocess.run([sys.executable, "-c", TERMINATED, str(number)], cwd=tmp_path)
    assert ended.returncode == -number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
