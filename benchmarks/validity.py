"""How often the default fit's bound is below the true error when rows depend on each other.

python -m benchmarks.validity [--runs 200]
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import riskbound
from tests import dependent


def slack(make: Callable[..., Any], runs: int, split: bool = False, **options: Any) -> np.ndarray:
    """For each run, the bound less the true error. With `split`, two fifths are a test file."""
    found = []
    for seed in range(runs):
        table, true_error = make(np.random.default_rng(seed))
        if split:
            cut = 3 * len(table) // 5
            table, options["test"] = table[:cut], table[cut:]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = riskbound.fit(table, seed=seed, jobs=1, **options)
            assert model.certificate is not None
            found.append(model.certificate.bound - true_error(model))
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    whole = [(make, False) for make in dependent.KINDS]
    for make, split in [*whole, (dependent.retyped, True), (dependent.smote, True)]:
        default, naive = slack(make, runs, split), slack(make, runs // 10, split, independent=True)
        print(
            f"{make.__name__}{' and split' * split}: {np.sum(default < 0)} misses in {runs}, "
            f"mean slack {default.mean():.3f}; "
            f"with --independent {np.sum(naive < 0)} in {len(naive)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
