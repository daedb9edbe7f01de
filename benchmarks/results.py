"""What a row measured, the verdict on it, and the file in which rows are kept."""

import json
import platform
import re
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil
from joblib import cpu_count

from benchmarks import peers

RESULTS = Path(__file__).with_name("results.json")

#: How far above the best objective an answer may be, relative to it.
OUR_ALLOWANCE = 1e-4
PEER_ALLOWANCE = 1e-3


@dataclass(frozen=True)
class Timing:
    """A contender's median time; or the time at which it was cut off; or a note on why neither.

    `excess` is the distance from the best objective, or the difference between results.
    """

    seconds: float | None = None
    runs: int = 0
    setting: str = ""
    excess: float | None = None
    counts: bool = False
    added_memory: int | None = None
    process_memory: int | None = None
    cut_off: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Growth:
    """Our time and added memory at `rows` rows and at ten times as many."""

    rows: int
    seconds: list[float]
    memory: list[int | None]


@dataclass(frozen=True)
class Row:
    table: str
    title: str
    target: float | None
    ours: Timing
    peers: dict[str, Timing]
    one_thread: float | None = None
    memory_limit: int = 0
    growth: Growth | None = None

    @property
    def rival(self) -> str | None:
        """The fastest peer that counts or, if none does, the closest."""
        scored = {name: peer for name, peer in self.peers.items() if peer.excess is not None}
        if counting := [name for name, peer in scored.items() if peer.counts]:
            return min(counting, key=lambda name: scored[name].seconds)
        return min(scored, key=lambda name: scored[name].excess, default=None)

    @property
    def ratio(self) -> float | None:
        return None if self.rival is None else self.peers[self.rival].seconds / self.ours.seconds

    @property
    def seconds_to_beat(self) -> float | None:
        """The fastest time that counts or, if none does, the least that a peer was seen to need."""
        counting = [peer.seconds for peer in self.peers.values() if peer.counts]
        tried = [peer.seconds or peer.cut_off for peer in self.peers.values()]
        return min(counting or filter(None, tried), default=None)

    @property
    def verdict(self) -> str:
        if self.target is not None and self.ratio is None:
            return "no peer"
        if not self.ours.counts:
            return "failed"
        if self.target is None:
            return "measured"
        return "met" if self.ratio >= self.target else "short"


def this_machine() -> dict[str, str]:
    info = Path("/proc/cpuinfo")
    named = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    packages = [names[1] for peer, names in peers.PACKAGES.items() if peers.installed(peer)]
    return {
        "processor": f"{cpu_count()} cores of {named[0] if named else platform.machine()}",
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": platform.system(),
        "Python": platform.python_version(),
        **{name: version(name) for name in ["riskbound", "numpy", "scipy", "numba", *packages]},
    }


@dataclass
class Results:
    machine: dict[str, str] = field(default_factory=dict)
    rows: dict[str, Row] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path = RESULTS) -> "Results":
        if not path.exists():
            return cls()
        stored = json.loads(path.read_text())
        for row in stored["rows"].values():
            row["ours"] = Timing(**row["ours"])
            row["peers"] = {name: Timing(**peer) for name, peer in row["peers"].items()}
            row["growth"] = row["growth"] and Growth(**row["growth"])
        return cls(stored["machine"], {name: Row(**row) for name, row in stored["rows"].items()})


def save(name: str, row: Row, path: Path = RESULTS) -> None:
    """Add or replace a row. Rows from other hardware or versions are dropped, never mixed in."""
    results, machine = Results.read(path), this_machine()
    rows = results.rows if results.machine == machine else {}
    scratch = path.with_suffix(".part")
    scratch.write_text(json.dumps(asdict(Results(machine, {**rows, name: row})), indent=1) + "\n")
    scratch.replace(path)
