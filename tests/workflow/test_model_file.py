import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import riskbound
from riskbound._runtime.errors import InputError
from riskbound._workflow.model import model_file
from tests import synthetic

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "clinic.riskbound"
    riskbound.fit(synthetic.clinic(), model="logistic").save(path)
    return path


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (synthetic.clinic, "linear-svm"),
        (synthetic.rings, "svm"),
        (synthetic.rings, "logistic"),
        (synthetic.rings, "adaboost"),
        (synthetic.houses, "kernel-ridge"),
    ],
)
def test_round_trip_keeps_everything(tmp_path, make, name):
    model = riskbound.fit(make(), model=name)
    model.save(tmp_path / "a")
    loaded = riskbound.load(tmp_path / "a")
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert loaded.summary == model.summary
    assert loaded.coefficients == model.coefficients
    assert np.array_equal(loaded.predict(make(seed=1)), model.predict(make(seed=1)))
    assert loaded.evaluate(make(seed=1)) == model.evaluate(make(seed=1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:200], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"0.95", b"0.99"), "checksum"),
        (lambda data: data.replace(b'\\"format\\": 2', b'\\"format\\": 3'), "newer riskbound"),
        (lambda data: b"age,dose\n1,2\n", "not a riskbound model"),
        (lambda data: pickle.dumps({"coef": [1]}), "not a riskbound model"),
        (lambda data: safetensors.numpy.save({"w": np.ones(2)}), "not a riskbound model"),
    ],
)
def test_unfit_files_are_refused(saved, tmp_path, spoil, message):
    (tmp_path / "bad").write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(ValueError, match=message):
        riskbound.load(tmp_path / "bad")


@given(where=st.floats(0, 1), removed=st.integers(0, 9), inserted=st.binary(max_size=9))
def test_any_damage_is_refused_or_harmless(saved, where, removed, inserted):
    data, damaged = saved.read_bytes(), saved.with_name("damaged")
    at = int(where * len(data))
    damaged.write_bytes(data[:at] + inserted + data[at + (removed or len(inserted)) :])
    try:
        loaded = model_file.read(damaged)
    except InputError:
        return
    model_file.write(loaded, damaged)
    assert damaged.read_bytes() == data


def test_arrays_that_disagree_are_refused_despite_a_good_checksum(saved, tmp_path):
    contents = model_file.read(saved)
    object.__setattr__(contents.predictor.members[0].function, "coef", np.ones((1, 2)))
    model_file.write(contents, tmp_path / "bad")
    with pytest.raises(ValueError, match="do not fit together"):
        riskbound.load(tmp_path / "bad")


def test_the_file_holds_no_held_out_value_and_no_one_off_string(tmp_path):
    table = synthetic.houses(300)
    owners = [f"owner-{row}@example.org" if row % 5 else "estate" for row in range(300)]
    years = [f"{year}" if row % 60 else f"ask-{row}" for row, year in enumerate(table["year"])]
    table = table.with_columns(owner=pl.Series(owners), year=pl.Series(years))
    riskbound.fit(table, target="price", model="ridge").save(tmp_path / "model")
    data = (tmp_path / "model").read_bytes()
    assert b"estate" in data
    assert b"owner-" not in data
    assert b"ask-" not in data
    prices = table["price"].to_numpy()
    assert not [p for p in prices if p.tobytes() in data or repr(float(p)).encode() in data]


def test_the_summary_counts_the_rows_that_a_kernel_model_contains():
    model = riskbound.fit(synthetic.houses(), model="kernel-ridge")
    assert "contains 180 training rows" in str(model)


RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.riskbound")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_files_of_every_released_format_open_whole(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model, data = riskbound.load(path), path.with_name(expected["data"])
    assert expected["summary"].items() <= model.summary.items()
    wanted = expected["predictions"]
    wanted = pytest.approx(wanted, rel=1e-9) if model.classes is None else wanted
    assert model.predict(data).tolist() == wanted
    further = model.predict_interval if model.classes is None else model.predict_proba
    assert further(data) == pytest.approx(np.array(expected["further"]), rel=1e-9, abs=1e-12)
    model.save(tmp_path / "again")
    assert riskbound.load(tmp_path / "again").summary == model.summary
    assert model.summary["target"] in str(model)
    model.report(tmp_path / "report.html")
    assert model.summary["target"] in (tmp_path / "report.html").read_text()
