"""The data sets as arrays."""

from dataclasses import dataclass

import numpy as np

from riskbound._runtime.files import PathLike
from riskbound._runtime.types import Array
from riskbound.datasets._files import DataFile, locate

_ARRHYTHMIA = DataFile(
    "arrhythmia",
    "arrhythmia.data",
    "a7f0f4ca289a4c58b5ed85a9adb793189acd38425828ce3dfbb70adb45f30169",
)
_COMMUNITIES = DataFile(
    "communities",
    "communities.data",
    "09e0b5c07eae24c1efab19b2edee05e160e7f5743b6f31e31eec3d73624da2ea",
)
_COIL_TRAINING = DataFile(
    "tic-mld", "ticdata2000.txt", "5d5bdca1be0b9a6c012b93a8c8104761201bd70f7e08764fa67f2cfb26243723"
)
_COIL_TEST = DataFile(
    "tic-mld", "ticeval2000.txt", "fddb767ff809088e8046a4136abde77807de08e1e33871d013f72d7185431ed0"
)
_COIL_TEST_LABELS = DataFile(
    "tic-mld", "tictgts2000.txt", "0d15ce4120d397c0315d6c00ba29c5e59463afd9fff720d175a376a363ecb9cd"
)
# State, county, community, its name and a fold number.
_COMMUNITY_IDENTIFIERS = 5


@dataclass(frozen=True)
class Dataset:
    """A data set as its makers published it, neither scaled nor filled in.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        float64, with NaN for a missing cell.
    y : ndarray of shape (rows,)
    name : str
    credit : str
        Who made it, and any terms of use.

    Examples
    --------
    >>> load_communities().name  # doctest: +SKIP
    'Communities and Crime'
    """

    X: Array
    y: Array
    name: str
    credit: str


def load_arrhythmia(data_dir: PathLike | None = None) -> Dataset:
    """452 patients with 279 measurements, mostly of an ECG; 408 cells are missing.

    `y` is the diagnosis: 1 is normal, and 12 of the codes 2 to 16 occur.

    Parameters
    ----------
    data_dir : path, optional
        A folder with ``arrhythmia.data``. Default: RISKBOUND_DATA, or else a cached download.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load_arrhythmia().X.shape  # doctest: +SKIP
    (452, 279)
    """
    table = _read(_ARRHYTHMIA, data_dir, ",")
    credit = "Guvenir, Acar and Muderrisoglu (1998); UCI, doi:10.24432/C5BS32"
    return Dataset(table[:, :-1], table[:, -1].astype(np.int64), "Arrhythmia", credit)


def load_communities(data_dir: PathLike | None = None) -> Dataset:
    """1,994 US communities with 122 features in [0, 1], some mostly missing.

    `y` is violent crime per head, also in [0, 1]. The file's five identifiers are left out.

    Parameters
    ----------
    data_dir : path, optional
        A folder with ``communities.data``. Default: RISKBOUND_DATA, or else a cached download.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load_communities().X.shape  # doctest: +SKIP
    (1994, 122)
    """
    table = _read(_COMMUNITIES, data_dir, ",")[:, _COMMUNITY_IDENTIFIERS:]
    credit = "Redmond; UCI, doi:10.24432/C53W3X"
    return Dataset(table[:, :-1], table[:, -1], "Communities and Crime", credit)


def load_coil2000(data_dir: PathLike | None = None) -> Dataset:
    """9,822 insurance customers with 85 features: the contest's 5,822, then its 4,000 test rows.

    `y` is 1 for the 6% who hold a caravan policy. The owner allows only non-commercial research
    and education.

    Parameters
    ----------
    data_dir : path, optional
        A folder with ``ticdata2000.txt``, ``ticeval2000.txt`` and ``tictgts2000.txt``.
        Default: RISKBOUND_DATA, or else a cached download.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> load_coil2000().X.shape  # doctest: +SKIP
    (9822, 85)
    """
    training, test, labels = (
        _read(file, data_dir, "\t") for file in (_COIL_TRAINING, _COIL_TEST, _COIL_TEST_LABELS)
    )
    table = np.vstack([training, np.column_stack([test, labels])])
    credit = (
        "van der Putten and van Someren (2000), Sentient Machine Research; UCI, "
        "doi:10.24432/C5630S; for non-commercial research and education only"
    )
    return Dataset(table[:, :-1], table[:, -1].astype(np.int64), "COIL 2000", credit)


def _read(file: DataFile, data_dir: PathLike | None, separator: str) -> Array:
    """The checksum has fixed the file's form, so every cell that is no number may be NaN."""
    return np.genfromtxt(locate(file, data_dir), delimiter=separator, encoding="ascii")
