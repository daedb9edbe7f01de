import errno
import io
import json
import sys
import tempfile
from contextlib import ExitStack
from functools import partial

import numpy as np
import polars as pl
import psutil
import pytest
from scipy import sparse

import riskbound
from riskbound._runtime.errors import InputError
from riskbound._runtime.progress import listening
from riskbound._tables.read.reader import read_batches
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.dependence.find import Dependence
from riskbound._workflow.sources.stream import batch, holdout, sampler, scan, writer
from riskbound._workflow.sources.stream.batch import Batch
from tests.streaming import assert_optimal, encoded, excess, scored_table
from tests.synthetic import rings, visits

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")

fit = partial(riskbound.fit, stream=True, model="logistic")


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    """Small limits, so that a small table is many batches and far more than the sample."""
    monkeypatch.setattr(scan, "read_batches", partial(read_batches, batch_rows=400))
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(sampler, "_FEWEST_SAMPLE_ROWS", 100)
    monkeypatch.setattr(holdout, "MOST_HELD_OUT", 500)
    monkeypatch.setattr(writer, "_FEWEST_VALUES", 1500)
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def assert_nothing_left(scratch):
    assert not list(scratch.iterdir())
    assert not [file for file in psutil.Process().open_files() if str(scratch) in file.path]


def coefficients(model):
    return model._contents.predictor.members[0].function.coef


def held_out_rows(rows, **options):
    chooser = holdout.Holdout(FitOptions(**options), Dependence())
    keys = chooser.keys(None, np.arange(rows, dtype=np.uint64))
    chooser.see(keys)
    return chooser.holds(keys)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        ("logistic", 2),
        ("logistic", 3),
        ("linear-svm", 2),
        ("linear-svm", 3),
        ("ridge", 0),
        ("linear-svm", 0),
    ],
)
def test_a_streamed_fit_reaches_the_optimum_of_the_fit_in_memory(model, classes, tmp_path):
    table = scored_table(classes=classes)
    table.write_csv(tmp_path / "table.csv")
    fitted = fit(tmp_path / "table.csv", model=model, refit=True)
    assert fitted.summary["rows"] == {"train": 3000, "holdout": 0}
    assert_optimal(fitted, table)


def test_it_trains_on_exactly_the_rows_that_are_not_held_out(tmp_path):
    table, held = scored_table(), held_out_rows(3000)
    table.write_parquet(tmp_path / "table.parquet")
    model = fit(tmp_path / "table.parquet")
    assert model.summary["rows"] == {"train": 2500, "holdout": 500}
    assert_optimal(model, table.filter(~held))
    wrong = model.predict(table.filter(held)) != table["y"].filter(held).to_numpy()
    assert model.certificate.observed == wrong.mean()


def test_held_out_rows_have_no_influence():
    table, held = scored_table(), pl.Series(held_out_rows(3000))
    other = scored_table(seed=1).with_columns(site=pl.lit("west"), y=pl.lit("z"))
    swapped = pl.DataFrame([other[name].zip_with(held, table[name]) for name in table.columns])
    first, second = fit(table), fit(swapped)
    assert second.classes == ["a", "b"]
    assert first.coefficients == second.coefficients
    assert second.certificate.observed == 1


def test_the_seed_picks_the_held_out_rows_and_a_share_is_not_capped():
    assert 0.15 < np.mean(held_out_rows(3000, seed=1)[held_out_rows(3000)]) < 0.25
    assert 1400 < fit(scored_table(), holdout=0.5).summary["rows"]["holdout"] < 1600


def test_neither_the_format_nor_the_threads_change_the_model(tmp_path, monkeypatch):
    table = scored_table()
    (folder := tmp_path / "parts").mkdir()
    for index, part in enumerate(table.iter_slices(700)):
        part.write_parquet(folder / f"{index}.parquet")
    expected = coefficients(fit(table))
    assert np.array_equal(coefficients(fit(table, jobs=1)), expected)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table.write_csv().encode())))
    for source in (folder, folder / "*.parquet", "-"):
        np.testing.assert_allclose(coefficients(fit(source)), expected, rtol=1e-7)


def test_a_file_sorted_by_its_label_gives_as_good_a_model():
    table, test = scored_table(classes=3), scored_table(classes=3, seed=1)
    shuffled, ordered = (fit(rows, test=test) for rows in (table, table.sort("y")))
    assert_optimal(ordered, table)
    assert ordered.certificate.rows == 3000
    assert abs(ordered.certificate.observed - shuffled.certificate.observed) < 0.01


def test_a_class_and_a_flag_that_are_too_rare_for_the_sample_are_kept():
    last = pl.int_range(pl.len()) >= 2998
    table = scored_table().with_columns(
        flag=(pl.int_range(pl.len()) == 1234).cast(int),
        y=pl.when(last).then(pl.lit("rare")).otherwise("y"),
    )
    model = fit(table, target="y", refit=True)
    assert model.classes == ["a", "b", "rare"]
    assert "flag" in model.coefficients
    assert_optimal(model, table)


@pytest.mark.parametrize("model", ["logistic", "linear-svm"])
def test_wide_sparse_data_keeps_every_feature(model, tmp_path):
    rng = np.random.default_rng(0)
    X = sparse.random_array((1200, 30_000), density=3e-4, rng=rng, format="csr")
    X = sparse.hstack([rng.uniform(-1, 1, (1200, 2)), X], format="csr")
    y = np.where(X[:, [0]].toarray()[:, 0] + rng.normal(0, 0.3, 1200) > 0, 1, -1)
    rows = (zip(row.indices + 1, row.data, strict=True) for row in map(sparse.csr_matrix, X))
    lines = [
        f"{label} " + " ".join(f"{j}:{v}" for j, v in row)
        for label, row in zip(y, rows, strict=True)
    ]
    (path := tmp_path / "wide.svm").write_text("\n".join(lines))
    fitted = fit(path, model=model, refit=True)
    assert len(fitted.coefficients) == len(np.unique(X.indices))
    assert fitted.summary["converged"]
    assert excess(fitted, encoded(fitted, path), y) <= fitted.summary["duality_gap"] + 1e-8


@pytest.mark.parametrize("model", ["logistic", "linear-svm"])
def test_many_categories_are_solved_as_sparse_rows_in_small_partitions(model, monkeypatch):
    monkeypatch.setattr(writer, "PARTITION_VALUES", 700)
    shops = pl.Series([f"shop {row % 30}" for row in range(3000)])
    table, held = scored_table().with_columns(shop=shops), held_out_rows(3000)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 3000)
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 3000)
    fitted = fit(table.with_columns(k=weights), target="y", weight="k", model=model)
    assert_optimal(fitted, table.filter(~held), weights[~held] / weights[~held].mean())


def test_the_sample_is_the_same_however_the_rows_arrive(monkeypatch):
    def sample():
        with ExitStack() as files:
            return scan.Scan(scored_table(), FitOptions(), files).sample().places

    expected = sample()
    monkeypatch.setattr(batch, "_HELD_BATCHES", 1)
    monkeypatch.setattr(sampler, "_DROPPED_BYTES", 0)
    assert len(expected) == 300
    assert np.array_equal(sample(), expected)


def test_a_row_without_weight_is_absent():
    table = scored_table()
    weights = np.tile([1.0, 1.0, 0.0], 1000)
    noisy = table.with_columns(u=pl.col("u") + 1e6 * (1 - pl.Series(weights)), weight=weights)
    model = fit(noisy, target="y", weight="weight", refit=True)
    assert model.summary["rows"]["train"] == 2000
    assert_optimal(model, table.filter(weights > 0))


def test_weights_and_the_balanced_metric_reach_the_final_fit(monkeypatch):
    table = scored_table(classes=4).with_columns(y=pl.col("y") == "d")
    weights = np.random.default_rng(0).uniform(0.5, 1.5, 3000)
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 3000)
    model = fit(
        table.with_columns(k=weights), target="y", weight="k", metric="balanced-error", refit=True
    )
    y = table["y"].to_numpy().astype(int)
    assert_optimal(model, table, weights * (3000 / 2 / np.bincount(y, weights))[y])


def test_a_quantity_with_few_values_is_sampled_uniformly():
    table = scored_table(classes=0).with_columns(pl.col("y").round().cast(int))
    assert "a sample of 300 training rows" in str(fit(table, model="ridge"))


def test_column_names_are_never_read_as_patterns():
    table = scored_table().rename({"u": "*", "v": "^v.*$"})
    assert {"*", "^v.*$"} < set(fit(table).coefficients)


def test_sampled_text_does_not_keep_its_batch_alive():
    pytest.importorskip("pyarrow")
    (table,) = read_batches(pl.DataFrame({"text": [f"{row:040}" for row in range(5000)]}))
    kept = Batch(table, table.places).keep(np.arange(5000) % 500 == 0).detached().table.text("text")
    assert kept.to_list() == [f"{row:040}" for row in range(0, 5000, 500)]
    assert kept.to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size() < 20_000


def test_groups_stay_whole():
    model = fit(visits(400).sample(fraction=1, shuffle=True, seed=0), group="patient")
    assert model.certificate.unit == "group"
    assert model.summary["rows"]["holdout"] == 5 * model.certificate.rows


def test_rows_without_a_target_are_counted_once(tmp_path):
    labels = scored_table()["y"].scatter([700, 2100], None).scatter([1500], "?")
    scored_table().with_columns(y=labels).write_csv(tmp_path / "gaps.csv")
    summary = fit(tmp_path / "gaps.csv").summary
    assert sum(summary["rows"].values()) == 2997
    (warning,) = summary["warnings"]
    assert "3 rows have no value" in warning
    assert "gaps.csv, line 702" in warning


def test_training_rows_are_recognised_beyond_the_sample():
    table = scored_table()
    assert fit(table).evaluate(table).rows == 500


def test_copies_and_subjects_are_found_in_a_thin_sample():
    table = scored_table()
    assert fit(pl.concat([table] * 3)).certificate.unit == "distinct row"
    assert fit(visits(1500, each=3, column="ward")).certificate.unit == "group"


@pytest.mark.parametrize("step", [1, -1])
def test_the_latest_rows_of_a_sorted_file_are_held_out(step):
    table = scored_table().with_row_index("day")
    model, last = fit(table[::step], time="day"), table.tail(750)
    assert model.summary["rows"] == {"train": 2250, "holdout": 750}
    assert model.certificate.observed == np.mean(model.predict(last) != last["y"].to_numpy())


def test_a_streamed_svm_uses_nystrom_features_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("riskbound._workflow.families.kernel._LANDMARKS", (40, 40))
    model = fit(rings(2000), model="svm")
    assert (model.summary["model"], model.summary["params"]["landmarks"]) == ("svm", 40)
    assert model.summary["rows"]["train"] > 1400
    assert model.summary["duality_gap"] <= 1e-4
    assert model.certificate.observed < 0.02
    assert "The duality gap refers to this approximation" in str(model)
    model.save(tmp_path / "model")
    new = rings(seed=1)
    assert np.array_equal(riskbound.load(tmp_path / "model").predict(new), model.predict(new))


def test_a_table_that_fits_in_the_sample_gets_the_exact_kernel():
    assert "landmarks" not in fit(rings(200), model="svm").summary["params"]


@pytest.mark.parametrize("model", ["logistic", "svm"])
def test_when_time_is_up_the_fit_on_the_sample_is_taken(model):
    summary = fit(scored_table(), model=model, time_limit=1e-9).summary
    assert summary["rows"]["train"] < 400
    assert summary["certificate"]["observed"] < 0.3
    assert any("of the 2,500 training rows" in warning for warning in summary["warnings"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "v"}, "cannot find the latest rows of an unsorted file"),
        ({"model": "adaboost"}, "adaboost does not suit.*cannot be combined with --stream"),
        ({"holdout": 1e-6}, "Too few rows to certify"),
        ({"holdout": 1 - 1e-9}, "None of the 3,000 rows is left to train on"),
        ({"weight": "u"}, "row 2: the weight in column 'u' is negative"),
    ],
)
def test_refusals(options, message, scratch):
    table = scored_table().with_columns(u=pl.Series(np.ones(3000)).scatter(1, -1))
    with pytest.raises(InputError, match=message):
        fit(table, **options)
    assert_nothing_left(scratch)


@pytest.mark.parametrize("row", ["1,2,3,east,4,5,6", "1,2,3,east,lots"])
def test_a_bad_row_deep_in_a_file_is_named_and_leaves_nothing(row, tmp_path, scratch, capsys):
    from riskbound._cli import main

    lines = scored_table(classes=0).write_csv().splitlines()
    lines[2899] = row
    (tmp_path / "bad.csv").write_text("\n".join(lines))
    with pytest.raises(SystemExit, match="2"):
        main(["fit", str(tmp_path / "bad.csv"), "--stream", "--out", str(tmp_path / "model")])
    assert "bad.csv, line 2900" in " ".join(capsys.readouterr().err.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "scratch"]
    assert_nothing_left(scratch)


def test_the_command_prints_the_usual_summary(tmp_path, capsys):
    from riskbound._cli import main

    scored_table().write_csv(data := tmp_path / "table.csv")
    main(["fit", str(data), "--stream", "--model", "logistic", "--json", "--out", f"{data}.model"])
    assert json.loads(capsys.readouterr().out)["rows"] == {"train": 2500, "holdout": 500}


def test_an_interrupted_fit_leaves_nothing(scratch):
    def interrupt(step, done):
        if step.startswith("Fitting"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), listening(interrupt):
        fit(scored_table())
    assert_nothing_left(scratch)


def test_a_file_that_changes_between_the_passes_is_refused(tmp_path):
    scored_table().write_parquet(path := tmp_path / "table.parquet")

    def shorten(step, done):
        if step == "Reading the table: 3,000 rows":
            scored_table(2000).write_parquet(tmp_path / "new")
            (tmp_path / "new").replace(path)

    with pytest.raises(InputError, match="changed while it was being read"), listening(shorten):
        fit(path)


def test_a_full_disk_is_explained(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(InputError, match=r"No space left on device.*TMPDIR"):
        fit(scored_table())
