import numpy as np

from riskbound.datasets import load_arrhythmia, load_coil2000, load_communities


def test_arrhythmia(data_dir):
    data = load_arrhythmia(data_dir)
    assert data.X.shape == (452, 279)
    assert np.isnan(data.X).sum() == 408
    assert (len(set(data.y)), np.sum(data.y == 1)) == (13, 245)


def test_communities(data_dir):
    data = load_communities(data_dir)
    assert data.X.shape == (1994, 122)
    assert (np.nanmin(data.X), np.nanmax(data.X), data.y.min(), data.y.max()) == (0, 1, 0, 1)


def test_coil2000(data_dir):
    data = load_coil2000(data_dir)
    assert data.X.shape == (9822, 85)
    assert np.isfinite(data.X).all()
    assert (data.y[:5822].sum(), data.y[5822:].sum()) == (348, 238)
