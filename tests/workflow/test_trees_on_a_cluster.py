import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import riskbound
from riskbound._solvers.trees import plan
from riskbound._workflow.families import trees


@pytest.mark.slow
def test_a_scheduler_s_workers_grow_the_trees_that_one_process_would(monkeypatch):
    random = np.random.default_rng(0)
    x, kind = random.normal(size=2000), random.choice(list("abc"), 2000)
    table = pl.DataFrame({"x": x, "kind": kind, "y": np.where(kind == "b", x, -x) > 0})
    fit_blocks, compared = trees.fit_blocks, []

    def both_ways(sample, blocks, *arguments, client, **options):
        blocks = list(blocks)
        found = fit_blocks(sample, blocks, *arguments, client=client, **options)
        alone = fit_blocks(sample, blocks, *arguments, **options)
        assert_array_equal(found[0].scores(sample), alone[0].scores(sample))
        compared.append(client)
        return found

    monkeypatch.setattr(trees, "fit_blocks", both_ways)
    monkeypatch.setattr(trees, "_CLUSTER_CELLS", 0)
    monkeypatch.setattr(plan, "_MOST_STREAMED_ROUNDS", 20)
    model = riskbound.fit(table, model="trees", scheduler="local", jobs=2)
    assert len(compared) == 1
    assert compared[0] is not None
    assert np.mean(model.predict(table) == table["y"].to_numpy()) > 0.97
