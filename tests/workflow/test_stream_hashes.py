import numpy as np

from riskbound._workflow.evaluation import fingerprint
from riskbound._workflow.sources.stream import hashing, least_hashes


def test_the_compiled_hashes_are_those_of_the_model_file():
    X = np.random.default_rng(0).normal(size=(50, 7))
    X[0, :4] = [-0.0, 0.0, 1e300, 1e-300]
    y = np.arange(50, dtype=np.int16) % 3
    assert np.array_equal(hashing.row_hashes(X, y), fingerprint.row_hashes(X, y))
    units, salt = np.arange(50, dtype=np.uint64), np.uint64(2**64 - 20)
    assert np.array_equal(hashing.salted(units, salt), fingerprint.mix(units + salt))


def test_the_least_hashes_are_kept_with_their_repeats(monkeypatch):
    monkeypatch.setattr(least_hashes, "SKETCH_SIZE", 40)
    hashes = fingerprint.mix(np.random.default_rng(0).integers(900, size=2000, dtype=np.uint64))
    least = least_hashes.LeastHashes().add(np.split(hashes, 40)).hashes()
    assert np.array_equal(least, np.sort(hashes[hashes <= np.unique(hashes)[39]]))
