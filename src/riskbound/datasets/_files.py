"""Finding a data file in the user's folder, or else downloading it into the cache."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from riskbound._runtime.errors import InputError
from riskbound._runtime.files import PathLike

ARCHIVE = "https://archive.ics.uci.edu/ml/machine-learning-databases"


@dataclass(frozen=True)
class DataFile:
    """A file in one of the archive's folders."""

    folder: str
    name: str
    sha256: str

    @property
    def url(self) -> str:
        return f"{ARCHIVE}/{self.folder}/{self.name}"


def locate(file: DataFile, data_dir: PathLike | None) -> Path:
    """The path of a sound copy. Naming a folder rules out the network, and writes nothing."""
    folder = os.environ.get("RISKBOUND_DATA") or None if data_dir is None else data_dir
    return _download(file) if folder is None else _find(file, Path(folder).expanduser())


def _find(file: DataFile, folder: Path) -> Path:
    copies = [path for path in (folder / file.name, folder / "paper" / file.name) if path.is_file()]
    for path in copies:
        if pooch.file_hash(str(path)) == file.sha256:
            return path
    if copies:
        raise InputError(
            f"{copies[0]} is damaged or altered: its checksum is not the published file's. "
            f"Replace it with {file.url}"
        )
    raise InputError(
        f"There is no {file.name} in {folder} or {folder / 'paper'}. Put {file.url} there, "
        "or leave out --data and RISKBOUND_DATA to have it downloaded."
    )


def _download(file: DataFile) -> Path:
    cache = pooch.os_cache("riskbound")
    try:
        return Path(pooch.retrieve(file.url, f"sha256:{file.sha256}", file.name, cache))
    # Every error of the HTTP client is an OSError; a wrong checksum is a plain ValueError.
    except OSError as error:
        cause = error.strerror or type(error).__name__
    except ValueError:
        cause = "its checksum is not the published file's"
    raise InputError(
        f"Could not download {file.url} ({cause}). Fetch it another way and put it in {cache}, "
        "or in a folder that --data or RISKBOUND_DATA names."
    )
