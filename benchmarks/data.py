"""The public data sets, prepared once and kept in the user's cache folder."""

import gzip
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pooch
from scipy import sparse

CACHE = Path(pooch.os_cache("riskbound")) / "benchmarks"

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/"
_LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/"
_FASHION = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
_R_DATASETS = "https://vincentarelbundock.github.io/Rdatasets/csv/"
_GITHUB = "https://raw.githubusercontent.com/"
_DEBIAN_DATA = Path("/usr/share/datasets")

# Each file's place under RISKBOUND_DATA, and its public source.
_SOURCES = {
    "dense/spambase.data.gz": _UCI + "spambase/spambase.data",
    "dense/letter-recognition.data.gz": _UCI + "letter-recognition/letter-recognition.data",
    "dense/Skin_NonSkin.txt.gz": _UCI + "00229/Skin_NonSkin.txt",
    "dense/cal_housing.data.gz": "https://ndownloader.figshare.com/files/5976036",
    "tables/adult.data.gz": _UCI + "adult/adult.data",
    "dense/abalone.data": _UCI + "abalone/abalone.data",
    "tables/bank.csv": _UCI + "00222/bank.zip",
    "tables/ENB2012_data.xlsx": _UCI + "00242/ENB2012_data.xlsx",
    "tables/winequality-red.csv": _UCI + "wine-quality/winequality-red.csv",
    "tables/titanic.csv": _GITHUB + "datasciencedojo/datasets/master/titanic.csv",
    "tables/Telco-Customer-Churn.csv": _GITHUB
    + "IBM/telco-customer-churn-on-icp4d/master/data/Telco-Customer-Churn.csv",
    "tables/email.csv.gz": _R_DATASETS + "openintro/email.csv",
    "tables/loans.csv.gz": _R_DATASETS + "modeldata/lending_club.csv",
    "tables/diamonds.csv.gz": _R_DATASETS + "ggplot2/diamonds.csv",
    "tables/hotel-rates.csv.gz": _R_DATASETS + "modeldata/hotel_rates.csv",
    "tables/saratoga.csv.gz": _R_DATASETS + "mosaicData/SaratogaHouses.csv",
    "libsvm/satimage.scale.gz": _LIBSVM.replace("binary", "multiclass") + "satimage.scale",
    "libsvm/a9a.gz": _LIBSVM + "a9a",
    "libsvm/cod-rna.gz": _LIBSVM + "cod-rna",
    "libsvm/news20.counts.gz": "sklearn.datasets.fetch_20newsgroups",
    "fashion-mnist/train-images-idx3-ubyte.gz": _FASHION + "train-images-idx3-ubyte.gz",
    "fashion-mnist/train-labels-idx1-ubyte.gz": _FASHION + "train-labels-idx1-ubyte.gz",
}

# So that copies of a row differ, dense ones get this much noise and sparse ones lose this share.
_JITTER = 0.01
_DROPPED = 0.05


class Unavailable(Exception):
    """A data set that is neither on disk nor to be downloaded."""


class Data(NamedTuple):
    """Features, and either targets or classes numbered from 0."""

    X: Any
    y: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Data":
        return Data(self.X[rows], self.y[rows])

    def stored_as(self, form: str) -> "Data":
        """Convert X to one of "dense64", "dense32", "sparse64" and "sparse32"."""
        dtype = np.float32 if form.endswith("32") else np.float64
        if form.startswith("sparse"):
            # Several peers take only the older matrix class.
            return Data(sparse.csr_matrix(self.X, dtype=dtype), self.y)
        X = self.X.toarray() if sparse.issparse(self.X) else self.X
        return Data(np.ascontiguousarray(X, dtype=dtype), self.y)

    def resized(self, factor: float) -> "Data":
        """A random share of the rows, or noisy copies of them when `factor` is above 1."""
        random = np.random.default_rng(0)
        count = len(self.y)
        if factor == 1:
            return self
        if factor < 1:
            return self.take(np.sort(random.permutation(count)[: round(factor * count)]))
        X, y = self.take(np.arange(round(factor * count)) % count)
        if sparse.issparse(X):
            X.data *= random.random(X.nnz) >= _DROPPED
            X.eliminate_zeros()
        else:
            X += random.normal(0, _JITTER, X.shape)
        return Data(X, y)

    @property
    def feature_bytes(self) -> int:
        X = self.X
        return (
            X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if sparse.issparse(X) else X.nbytes
        )


def locate(name: str) -> Path:
    """Find a file under RISKBOUND_DATA or, when that is not set, download it."""
    folder = os.environ.get("RISKBOUND_DATA")
    for root in (Path(folder) if folder else CACHE, _DEBIAN_DATA):
        if (root / name).is_file():
            return root / name
    if folder:
        raise Unavailable(f"{name} is not in {folder}; its source is {_SOURCES[name]}")
    try:
        content = _download(name)
    except OSError as error:
        raise Unavailable(f"{name} could not be fetched from {_SOURCES[name]}: {error}") from error
    target = CACHE / name
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_suffix(".part")
    to_pack = name.endswith(".gz") and not _SOURCES[name].endswith(".gz")
    scratch.write_bytes(gzip.compress(content, 1) if to_pack else content)
    return scratch.replace(target)


def _download(name: str) -> bytes:
    if "news20" in name:
        return _newsgroup_counts()
    unpack = {
        "dense/cal_housing.data.gz": pooch.Untar(["CaliforniaHousing/cal_housing.data"]),
        "tables/bank.csv": pooch.Unzip(["bank.csv"]),
    }.get(name)
    found = pooch.retrieve(_SOURCES[name], None, path=CACHE / "downloads", processor=unpack)
    return Path(found[0] if unpack else found).read_bytes()


def _newsgroup_counts() -> bytes:
    from io import BytesIO

    from sklearn.datasets import dump_svmlight_file, fetch_20newsgroups
    from sklearn.feature_extraction.text import CountVectorizer

    posts = fetch_20newsgroups(subset="all", data_home=CACHE / "downloads")
    counts, text = CountVectorizer().fit_transform(posts.data), BytesIO()
    dump_svmlight_file(counts, posts.target + 1, text, zero_based=False)
    return text.getvalue()


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _numbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _classes_last(path: Path, delimiter: str | None = ",") -> Data:
    table = np.loadtxt(path, delimiter=delimiter)
    return Data(_standardised(table[:, :-1]), _numbered(table[:, -1]))


def _letter(path: Path) -> Data:
    table = np.loadtxt(path, delimiter=",", dtype=str)
    return Data(_standardised(table[:, 1:].astype(float)), _numbered(table[:, 0]))


def _housing(path: Path) -> Data:
    table = _standardised(np.loadtxt(path, delimiter=","))
    return Data(table[:, :-1].copy(), table[:, -1].copy())


def _sparse_rows(path: Path) -> Data:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(path, zero_based=False)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return Data(X, _numbered(y))


def _cod_rna(path: Path) -> Data:
    X, y = _sparse_rows(path)
    return Data(_standardised(X.toarray()), y)


def _newsgroups(path: Path) -> Data:
    from sklearn.feature_extraction.text import TfidfTransformer

    X, y = _sparse_rows(path)
    return Data(TfidfTransformer().fit_transform(X).sorted_indices(), y)


def _news20(path: Path) -> Data:
    X, y = _newsgroups(path)
    return Data(X, (y + 1) % 2)


def _fashion(images: Path, labels: Path) -> Data:
    pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
    classes = np.frombuffer(gzip.decompress(labels.read_bytes()), np.uint8, offset=8)
    return Data(pixels.reshape(len(classes), -1), classes.astype(np.int64))


_RECIPES: dict[str, tuple[Callable[..., Data], list[str]]] = {
    "spambase": (_classes_last, ["dense/spambase.data.gz"]),
    "skin": (lambda path: _classes_last(path, None), ["dense/Skin_NonSkin.txt.gz"]),
    "letter": (_letter, ["dense/letter-recognition.data.gz"]),
    "housing": (_housing, ["dense/cal_housing.data.gz"]),
    "a9a": (_sparse_rows, ["libsvm/a9a.gz"]),
    "cod-rna": (_cod_rna, ["libsvm/cod-rna.gz"]),
    "news20": (_news20, ["libsvm/news20.counts.gz"]),
    "newsgroups": (_newsgroups, ["libsvm/news20.counts.gz"]),
    "fashion": (_fashion, [name for name in _SOURCES if name.startswith("fashion")]),
}


@joblib.Memory(CACHE / "prepared", verbose=0).cache
def _prepared(name: str, paths: list[Path], modified: list[float]) -> Data:
    """`modified` is there for the cache's key."""
    return _RECIPES[name][0](*paths)


@dataclass(frozen=True)
class Dataset:
    """A named set, or its `first` rows, with classes turned into columns if `one_hot`."""

    name: str
    first: int | None = None
    one_hot: bool = False

    def load(self, factor: float = 1) -> Data:
        paths = [locate(file) for file in _RECIPES[self.name][1]]
        whole = _prepared(self.name, paths, [path.stat().st_mtime for path in paths])
        X, y = whole.take(slice(self.first))
        X = X / 255 if X.dtype == np.uint8 else X
        return Data(X, np.eye(y.max() + 1)[y] if self.one_hot else y).resized(factor)
