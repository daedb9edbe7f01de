"""The three UCI data sets of Munoz's experiments, checked against their SHA-256 sums.

A loader reads the folder that `data_dir` or the variable RISKBOUND_DATA names, where the files
lie directly or under ``paper/``. With neither, it downloads them once into the user's cache.
"""

from riskbound.datasets._loaders import Dataset, load_arrhythmia, load_coil2000, load_communities

__all__ = ["Dataset", "load_arrhythmia", "load_coil2000", "load_communities"]
