"""`Model`: a fitted pipeline with its certificate."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from riskbound._functions.linear import LinearFunction
from riskbound._runtime.errors import InputError, escape_controls, warn
from riskbound._runtime.files import PathLike, atomic_write
from riskbound._runtime.types import Array
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_table
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.certify import Evaluation, evaluate
from riskbound._workflow.evaluation.observe import observe
from riskbound._workflow.evaluation.outcomes import PredictedBatch
from riskbound._workflow.guarantees.abstention import Abstention
from riskbound._workflow.guarantees.segments import with_segments
from riskbound._workflow.model import model_file
from riskbound._workflow.model.coefficients import coefficient_table
from riskbound._workflow.model.effects import column_effects
from riskbound._workflow.model.explain import Explainer
from riskbound._workflow.model.model_file import SavedModel
from riskbound._workflow.model.prediction_table import prediction_sets
from riskbound._workflow.model.wording import against_saved, no_certificate, summary_lines
from riskbound._workflow.options import Column
from riskbound.bounds._certificate import Certificate


class Model:
    """What `riskbound.fit` and `riskbound.load` return. It cannot be changed, as its certificate
    would then no longer apply.

    Its methods take a path, a frame, an array or a sparse matrix, and `fit`'s options for reading
    files. Columns are matched by name, and others are ignored. ``print(model)`` shows the summary.

    Examples
    --------
    >>> import riskbound
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = riskbound.fit(X, y, model="ridge")
    >>> model.predict(X[:3]).shape, model.predict_interval(X[:3]).shape
    ((3,), (3, 2))
    """

    def __init__(self, contents: SavedModel) -> None:
        self._contents = contents

    @property
    def summary(self) -> dict[str, Any]:
        """The object that ``riskbound show --json`` prints."""
        return deepcopy(dict(self._contents.summary))

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return self._contents.summary["task"]

    @property
    def classes(self) -> list[Any] | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        classes = self._contents.predictor.classes
        return None if classes is None else list(classes.names)

    @property
    def certificate(self) -> Certificate | None:
        """The bound on this model's true error; None after ``refit=True``, or on too few rows."""
        fields = self._contents.summary["certificate"]
        return None if fields is None else Certificate(**fields)

    @property
    def coefficients(self) -> dict[str, Any] | None:
        """A linear model's coefficients by column name, in the data's own units; else None.

        With two classes they favour the positive one. With more, each is a dict by class.
        """
        if (function := self._in_user_units()) is None:
            return None
        names = self._contents.predictor.encoder.feature_names
        return {name: self._by_class(row) for name, row in zip(names, function.coef.T, strict=True)}

    @property
    def intercept(self) -> Any:
        """The constant that goes with `coefficients`."""
        function = self._in_user_units()
        return None if function is None else self._by_class(function.intercept)

    def predict(self, data: Any, **reading: Any) -> Array:
        """A label, or a quantity, for each row."""
        predicted = self._apply(lambda batch: batch.predicted, data, reading)
        return predicted if self.classes is None else np.array(self.classes)[predicted]

    def predict_proba(self, data: Any, **reading: Any) -> Array:
        """For each row, the probability of each of `classes`. These are not certified."""
        if self.classes is None:
            raise InputError("A regression model has no probabilities; use predict_interval.")
        return self._apply(lambda batch: batch.output, data, reading)

    def predict_interval(self, data: Any, **reading: Any) -> Array:
        """For each row, the lower and upper end of its interval. Their coverage is certified."""
        if self.classes is not None:
            raise InputError("A classifier has no intervals; use predict_proba.")
        if self.certificate is None:
            reason = no_certificate(self._contents.details["uncertified"])
            raise InputError(f"This model has no intervals. {reason}")

        def ends(batch: PredictedBatch) -> Array:
            columns = self._contents.predictor.columns(batch)
            return np.column_stack([columns["lower"], columns["upper"]])

        return self._apply(ends, data, reading)

    def abstains(self, data: Any, **reading: Any) -> Array:
        """For each row, whether it is too doubtful for the `max_error` that was certified."""
        for each in self._contents.predictor.guarantees:
            if isinstance(each, Abstention):
                return self._apply(each.declined, data, reading)
        raise InputError("This model answers every row. Fit it with max_error to abstain.")

    def explain(self, data: Any, **reading: Any) -> pl.DataFrame:
        """`baseline`, and how much each column moved each row's prediction: its Shapley value.

        A row adds up to the prediction, or to the probability of the positive class of two, or
        else of the predicted class.
        """
        predictor = self._contents.predictor
        batches = predictor.predict(predictor.read(data, ReadOptions(**reading)))
        return Explainer(predictor, self._contents.spec.positive).frame(batches)

    def predict_set(self, data: Any, **reading: Any) -> Array:
        """For each row, whether each of `classes` cannot be ruled out. The coverage is certified
        for every class.
        """
        return self._apply(prediction_sets(self._contents).members, data, reading)

    def evaluate(self, data: Any, y: Any = None, **reading: Any) -> Certificate:
        """A fresh certificate from new labelled rows. `y` gives targets that `data` lacks.

        Rows that were trained on are left out. It warns if the rows refute any saved certificate.
        """
        predictor, options = self._contents.predictor, ReadOptions(**reading)
        tables: Iterable[Table] = predictor.read(data, options)
        if y is not None:
            table = read_table(data, options, like=predictor.layout)
            tables = [table.with_column(self._contents.spec.target, y)]
        evaluation = evaluate_rows(self._contents, tables)
        if evaluation.disproved and self.certificate is not None:
            warn(" ".join(against_saved(self.certificate, evaluation.disproved)))
        return evaluation.certificate

    def save(self, path: PathLike) -> None:
        """Write the model file, replacing any file of that name only once it is complete."""
        model_file.write(self._contents, path)

    def report(self, path: PathLike) -> None:
        """Write a self-contained HTML report."""
        from riskbound._report.model_page import render_page

        contents = self._contents
        explained = coefficient_table(contents), column_effects(contents)
        page = render_page(contents.summary, contents.details, *explained)
        with atomic_write(path) as scratch:
            scratch.write_text(page, encoding="utf-8")

    def __repr__(self) -> str:
        lines = summary_lines(self._contents.summary, self._contents.details)
        return escape_controls("\n".join(lines))

    def _repr_html_(self) -> str:
        from riskbound._report.model_page import render_card

        return render_card(self._contents.summary, self._contents.details)

    def _apply(
        self, finish: Callable[[PredictedBatch], Array], data: Any, reading: dict[str, Any]
    ) -> Array:
        predictor = self._contents.predictor
        batches = predictor.predict(predictor.read(data, ReadOptions(**reading)))
        return np.ascontiguousarray(np.concatenate([finish(batch) for batch in batches]))

    def _in_user_units(self) -> LinearFunction | None:
        predictor, summary = self._contents.predictor, self._contents.summary
        member, *others = predictor.members
        function, link = member.function, member.link
        if others or link.origin is not None or not isinstance(function, LinearFunction):
            return None
        sign = -1 if summary["classes"] and summary["positive"] == summary["classes"][0] else 1
        scale = sign * link.scale
        intercept = scale * function.intercept + link.shift
        return predictor.encoder.in_user_units(scale * function.coef, intercept)

    def _by_class(self, values: Array) -> Any:
        if len(values) == 1:
            return float(values[0])
        return dict(zip(self.classes or (), values.tolist(), strict=True))


def load(path: PathLike) -> Model:
    """Open a model file. A truncated, altered, foreign or newer one raises ValueError.

    No code in the file is run.
    """
    return Model(model_file.read(path))


def evaluate_rows(
    contents: SavedModel, tables: Iterable[Table], by: Column | None = None
) -> Evaluation:
    """Certify a model afresh on the rows that it was not trained on, and test the saved bounds."""
    predictor, spec, summary = contents.predictor, contents.spec, contents.summary
    if by is not None:
        first = next(tables := iter(tables))
        guarantees = with_segments(predictor.guarantees, first, by, spec.target)
        predictor, tables = replace(predictor, guarantees=guarantees), chain([first], tables)
    records = [summary["certificate"], *summary["other_certificates"]]
    saved = [Certificate(**fields) for fields in records if fields is not None]
    return evaluate(predictor, spec, observe(predictor, spec, tables), saved)
