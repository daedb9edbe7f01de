import pytest

from tests.interchange.libsvm_runs import Ours


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ours(capsys):
    return Ours(capsys)
