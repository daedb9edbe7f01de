from functools import partial

import numpy as np
import pytest

from riskbound._matrices.partitions import Partition, StreamedPartitions
from riskbound._workflow import fingerprint
from riskbound._workflow.stream import hashing, recognise


def test_the_compiled_hashes_are_those_of_the_model_file():
    X = np.random.default_rng(0).normal(size=(50, 7))
    X[0, :4] = [-0.0, 0.0, 1e300, 1e-300]
    y = np.arange(50, dtype=np.int16) % 3
    assert np.array_equal(hashing.row_hashes(X, y), fingerprint.row_hashes(X, y))
    units, salt = np.arange(50, dtype=np.uint64), np.uint64(2**64 - 20)
    assert np.array_equal(hashing.salted(units, salt), fingerprint.mix(units + salt))


@pytest.mark.parametrize("n_wanted", [0, 300])
def test_one_pass_finds_the_least_hashes_and_the_wanted_ones(n_wanted, monkeypatch):
    monkeypatch.setattr(recognise, "_LEAST", 40)
    X, y = np.random.default_rng(0).integers(0, 30, (2300, 2)).astype(float), np.zeros(2300)
    parts = [
        partial(Partition, X[i : i + 50], y[i : i + 50], np.ones(50)) for i in range(0, 2000, 50)
    ]
    trained, wanted = np.split(fingerprint.row_hashes(X, y), [2000])
    least, found = recognise.recognise(StreamedPartitions(parts), wanted[:n_wanted])
    assert np.array_equal(least, np.sort(trained)[:40])
    assert np.array_equal(found, np.intersect1d(trained, wanted[:n_wanted]))
