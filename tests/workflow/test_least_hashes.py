import numpy as np

from riskbound._workflow.evaluation import fingerprint
from riskbound._workflow.sources.stream import least_hashes


def test_the_least_hashes_are_kept_with_their_repeats(monkeypatch):
    monkeypatch.setattr(least_hashes, "SKETCH_SIZE", 40)
    hashes = fingerprint.mix(np.random.default_rng(0).integers(900, size=2000, dtype=np.uint64))
    least = least_hashes.LeastHashes().add(np.split(hashes, 40)).hashes()
    assert np.array_equal(least, np.sort(hashes[hashes <= np.unique(hashes)[39]]))
