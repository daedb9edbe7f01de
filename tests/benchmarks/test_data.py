import gzip

import numpy as np
import pytest
from scipy import sparse

from benchmarks import data
from benchmarks.data import Data, Unavailable, locate

SPAMBASE = "dense/spambase.data.gz"


@pytest.fixture(autouse=True)
def _without_data_or_network(tmp_path, monkeypatch):
    def refuse(url, *arguments, **options):
        raise ConnectionError("no network")

    monkeypatch.delenv("RISKBOUND_DATA", raising=False)
    monkeypatch.setattr(data, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(data.pooch, "retrieve", refuse)


def test_a_missing_set_is_reported_with_its_source(tmp_path, monkeypatch):
    with pytest.raises(Unavailable, match=r"spambase/spambase\.data: no network"):
        locate(SPAMBASE)
    monkeypatch.setenv("RISKBOUND_DATA", str(tmp_path))
    with pytest.raises(Unavailable, match=r"is not in .* its source is https://"):
        locate(SPAMBASE)


def test_a_download_is_kept_in_the_form_of_the_local_copy(tmp_path, monkeypatch):
    (fetched := tmp_path / "fetched").write_text("1,2,0\n")
    monkeypatch.setattr(data.pooch, "retrieve", lambda *arguments, **options: fetched)
    locate(SPAMBASE)
    fetched.unlink()
    assert gzip.decompress(locate(SPAMBASE).read_bytes()) == b"1,2,0\n"


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_tenfold_rows_are_not_plain_copies(storage):
    small = Data(storage(np.ones((3, 200))), np.arange(3))
    large = small.resized(10).stored_as("dense64")
    assert np.bincount(large.y).tolist() == [10, 10, 10]
    assert len(np.unique(large.X, axis=0)) == 30
    assert (small.stored_as("dense64").X == 1).all()
