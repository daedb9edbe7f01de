"""Made-up data of a given shape, with unit rows as embeddings and tf-idf have."""

from dataclasses import dataclass, replace

import joblib
import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks.data import CACHE, Data


@dataclass(frozen=True)
class Generated:
    """Dense rows whose k-th singular value falls as 1/sqrt(k), or `words` Zipf draws a row.

    With `categories`, each draw is instead a category of its own block of columns, one-hot coded.
    Labels follow a softmax model whose log-odds have a standard deviation of about `signal`.
    """

    rows: int
    columns: int
    words: int = 0
    classes: int = 2
    signal: float = 2
    one_hot: bool = False
    name: str = "generated"
    categories: bool = False

    def load(self, factor: float = 1) -> Data:
        X, y = _draw(replace(self, rows=round(factor * self.rows), one_hot=False))
        return Data(X, np.eye(self.classes)[y] if self.one_hot else y)


@joblib.Memory(CACHE / "generated", verbose=0).cache
def _draw(shape: Generated) -> Data:
    random = np.random.default_rng(0)
    draw = _categories if shape.categories else _words if shape.words else _embeddings
    X = normalize(draw(shape, random))
    scores = X @ random.normal(size=(shape.columns, shape.classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    scores = shape.signal / np.sqrt(2) * scores + random.gumbel(size=scores.shape)
    return Data(X, scores.argmax(axis=1))


def _embeddings(shape: Generated, random: np.random.Generator) -> np.ndarray:
    rank = min(shape.rows, shape.columns)
    rotation = np.linalg.qr(random.normal(size=(shape.columns, rank)))[0]
    return random.normal(size=(shape.rows, rank)) / np.sqrt(np.arange(1, rank + 1)) @ rotation.T


def _words(shape: Generated, random: np.random.Generator) -> sparse.csr_matrix:
    count = shape.rows * shape.words
    columns = (shape.columns ** random.random(count)).astype(np.int32) - 1
    starts = np.arange(0, count + 1, shape.words)
    X = sparse.csr_matrix((np.log(columns + 2.0), columns, starts), (shape.rows, shape.columns))
    X.sum_duplicates()
    return X


def _categories(shape: Generated, random: np.random.Generator) -> sparse.csr_matrix:
    """The blocks have from three levels up to thousands."""
    sizes = np.geomspace(1, shape.columns, shape.words)
    sizes = np.maximum(3, sizes * (shape.columns - 3 * shape.words) / sizes.sum()).astype(int)
    levels = ((sizes + 1) ** random.random((shape.rows, shape.words))).astype(int) - 1
    columns = (levels + np.cumsum(sizes) - sizes).ravel().astype(np.int32)
    starts = np.arange(0, len(columns) + 1, shape.words)
    return sparse.csr_matrix((np.ones(len(columns)), columns, starts), (shape.rows, shape.columns))
