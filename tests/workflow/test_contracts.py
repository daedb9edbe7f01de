"""What must hold of every registered function, family, source and guarantee."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import onnxruntime
import polars as pl
import pytest

import riskbound
from riskbound._functions.onnx.graph import Graph
from riskbound._functions.registry import FUNCTIONS
from riskbound._runtime.serialise import from_record, to_record
from riskbound._workflow.evaluation.fingerprint import row_hashes
from riskbound._workflow.evaluation.observe import observe
from riskbound._workflow.families.registry import FAMILIES
from riskbound._workflow.families.transform import TargetTransform
from riskbound._workflow.guarantees.guarantee import Guarantee
from riskbound._workflow.guarantees.registry import GUARANTEES
from riskbound._workflow.options import FitOptions
from riskbound._workflow.search.blend import row_losses
from riskbound._workflow.sources.registry import SOURCES
from tests import synthetic

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")

TABLES = {"classification": synthetic.clinic, "regression": synthetic.houses}
PAIRS = [(family, task) for family in FAMILIES for task in sorted(family.tasks)]
#: For each guarantee, the task and the options that ask for it.
ASKING = {
    "error": ("classification", {}),
    "interval": ("regression", {}),
    "operating-point": ("classification", {"precision": 0.85}),
    "abstention": ("classification", {"max_error": 0.1}),
    "sets": ("classification", {}),
    "segments": ("regression", {"by": "garden"}),
}


@cache
def trained(family, task):
    source = SOURCES["memory"](TABLES[task](160), FitOptions(), ExitStack())
    transform = TargetTransform.of(source.prepared.training, source.prepared.metric)
    data = transform.apply(source.prepared.training)
    candidate = family.tune(data, data.folds(), None)
    return data, candidate, family.fit_all(source, candidate)


@pytest.mark.parametrize(("family", "task"), PAIRS, ids=lambda each: getattr(each, "title", each))
def test_family(family, task):
    data, candidate, fitted = trained(family, task)
    constant = data.y.mean() * (1 - data.y.mean()) if data.n_classes else 1
    losses = row_losses(candidate.output(candidate.scores), candidate.tested.y, "mse")
    assert losses.mean() < 0.85 * constant
    assert sorted(candidate.tested.positions()) == list(range(len(data)))
    assert fitted.rows == len(data)
    assert FUNCTIONS[fitted.function.kind] is type(fitted.function)
    # The final function must be on the scale that was calibrated, and blended.
    scores = fitted.function.scores(data.X)[candidate.tested.positions()]
    assert np.corrcoef(scores[:, 0], candidate.scores[:, 0])[0, 1] > 0.75
    assert scores.std() == pytest.approx(candidate.scores.std(), rel=0.5)


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_function(kind):
    fits = (trained(*pair) for pair in PAIRS)
    data, _, fitted = next(fit for fit in fits if fit[2].function.kind == kind)
    function, width = fitted.function, data.X.shape[1]
    expected = function.scores(data.X)
    function.validate(width, 1)
    for wrong in ((1, 1), (width, 2)):
        with pytest.raises(ValueError, match=r"\w"):
            function.validate(*wrong)
    reopened = from_record(FUNCTIONS[kind], *to_record(function, {}), {})
    assert np.array_equal(reopened.scores(data.X), expected)
    graph = Graph(reserved=["X"])
    graph.output("scores", function.to_onnx(graph, graph.input("X", np.float64, width)), float, 1)
    session = onnxruntime.InferenceSession(graph.finish({}).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": data.X})[0], expected, atol=1e-6)


@pytest.mark.parametrize("kind", SOURCES)
def test_source(kind):
    table = synthetic.clinic(400)
    with ExitStack() as scratch:
        source = SOURCES[kind](table, FitOptions(), scratch)
        held_out = pl.concat([each.frame for each in source.held_out])
        hashes = np.concatenate(list(source.rows.partitions.map(lambda p: row_hashes(p.X, p.y))))
        rows, groups = source.fingerprints()
    sample = source.prepared.training
    assert len(source) == len(hashes) == len(table) - len(held_out)
    assert set(row_hashes(sample.X, sample.y)) <= set(hashes) == set(rows.sketch)
    assert held_out.join(source.prepared.train.frame, on=table.columns).is_empty()
    assert groups is None


@pytest.mark.parametrize("kind", GUARANTEES)
def test_guarantee(kind):
    task, options = ASKING[kind]
    model = "logistic" if task == "classification" else "ridge"
    saved = riskbound.fit(TABLES[task](1600), model=model, **options)._contents
    (guarantee,) = [each for each in saved.predictor.guarantees if each.kind == kind]
    registries = {Guarantee: GUARANTEES}
    record, arrays = to_record(guarantee, registries)
    reopened = from_record(Guarantee, record, arrays, registries)
    new = list(saved.predictor.read(TABLES[task](800, seed=1), FitOptions().reading))
    rows = observe(saved.predictor, saved.spec, new)
    certificates = guarantee.evaluate(rows, 0.95)
    assert certificates
    assert reopened.evaluate(rows, 0.95) == certificates
    assert not guarantee.refutes(rows, certificates[0])
    assert all(str(each).endswith(".") and each.rows <= 800 for each in certificates)
    (batch,) = saved.predictor.predict(new)
    assert all(len(column) == 800 for column in guarantee.predict(batch).values())
