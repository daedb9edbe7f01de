"""`evaluate` and --test count only new rows, and say when they refute the saved bound."""

import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._runtime.errors import DataWarning
from riskbound._workflow.evaluation import fingerprint
from tests import dependent, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("trained", [1, 40])
@pytest.mark.parametrize("stream", [False, True])
def test_trained_rows_are_left_out(trained, stream):
    old, new = synthetic.clinic(), synthetic.clinic(100, seed=1)
    mixed = pl.concat([new, old.head(trained)])
    with pytest.warns(DataWarning, match=f"{trained} of these {100 + trained} rows were in the tr"):
        model = riskbound.fit(old, test=mixed, model="logistic", stream=stream)
    assert model.certificate == model.evaluate(mixed) == model.evaluate(new)


def test_the_training_file_leaves_its_held_out_rows_or_nothing():
    table = synthetic.clinic()
    model = riskbound.fit(table, model="logistic")
    assert model.evaluate(table.reverse()) == model.certificate
    with pytest.raises(ValueError, match="240 of these 240 rows were in the training data"):
        riskbound.fit(table, model="logistic", refit=True).evaluate(table)


def test_beyond_the_sketch_only_rows_known_to_be_new_count(monkeypatch):
    monkeypatch.setattr(fingerprint, "SKETCH_SIZE", 100)
    old, new = synthetic.clinic(400), synthetic.clinic(400, seed=1)
    model = riskbound.fit(old, model="logistic", refit=True)
    assert model.evaluate(new).rows == 400
    assert 60 < model.evaluate(pl.concat([old, new])).rows < 140


def test_rows_that_repeat_by_nature_are_counted_unless_they_are_the_same_file(rng):
    def answers():
        X = rng.integers(3, size=(1500, 3))
        return pl.DataFrame(X).with_columns(y=(X.sum(axis=1) > 3) ^ (rng.random(1500) < 0.2))

    table = answers()
    model = riskbound.fit(table, model="logistic", refit=True)
    assert model.evaluate(answers()).rows == 1500
    with pytest.raises(ValueError, match="never seen"):
        model.evaluate(table)


def test_copies_of_trained_rows_and_among_new_rows(rng):
    table = dependent.copied(rng)[0]
    with pytest.raises(ValueError, match="were in the training data"):
        riskbound.fit(table, model="logistic", refit=True).evaluate(table)
    model = riskbound.fit(dependent.independent(rng, 200), model="logistic")
    assert model.evaluate(table).rows == 100


@pytest.mark.parametrize("stream", [False, True])
def test_new_visits_of_trained_subjects_are_left_out(stream, rng):
    model = riskbound.fit(
        dependent.subjects(rng, 50)[0], model="logistic", refit=True, stream=stream
    )
    later = dependent.subjects(rng, 80)[0]
    with pytest.warns(DataWarning, match="share their 'patient' with rows that were"):
        assert model.evaluate(later).rows == 30
    assert "provided that" in str(model.evaluate(later.drop("patient")))


@pytest.mark.parametrize(
    ("make", "target", "options"),
    [
        (synthetic.clinic, "outcome", {"model": "logistic"}),
        (synthetic.clinic, "outcome", {"model": "logistic", "metric": "balanced-error"}),
        (synthetic.houses, "price", {"model": "ridge"}),
    ],
)
def test_only_rows_that_are_clearly_worse_refute_the_saved_bound(make, target, options, recwarn):
    model, new = riskbound.fit(make(600), **options), make(600, seed=1)
    model.evaluate(new)
    assert not [each for each in recwarn if "saved bound" in str(each.message)]
    with pytest.warns(DataWarning, match="saved bound of .* is refuted"):
        model.evaluate(new.with_columns(pl.col(target).shuffle(0)))
