"""One row of the benchmark: time riskbound, then each peer in its best setting, and judge them."""

import math
import statistics
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks import peers, tasks
from benchmarks.results import OUR_ALLOWANCE, PEER_ALLOWANCE, Growth, Row, Timing
from benchmarks.tasks import Setting
from benchmarks.worker import Failed, Run, Worker
from benchmarks.workloads import Workload

# A peer is never stopped sooner than this.
_SHORTEST_CUT_OFF = 1.0
# The wait for a peer while no other has counted.
_PATIENCE, _SWEEP_PATIENCE = 300.0, 2.0
# A peer is run once if it takes this many seconds, or this multiple of the fastest time.
_SLOW = 20.0
_BEHIND = 1.5
_SLOW_ASIDE = 2.0
# Short fits are noisy, so they are repeated for this many seconds, up to this many times.
_SAMPLING_SECONDS, _SWEEP_SAMPLING_SECONDS = 1.0, 0.1
_MOST_RUNS = 15
# An untimed fit at this gap sets the best objective, which the peers' loose fits would not.
_TIGHT = 1e-6


@dataclass
class _Trial:
    """A setting's runs, and the first one's objective or its difference from our result."""

    setting: Setting
    runs: list[Run]
    score: float = 0.0

    @property
    def seconds(self) -> float:
        return statistics.median(run.seconds for run in self.runs)


def _next_rung(rung: int, count: int, excess: float) -> int:
    """Skip the rungs that cannot count, but not the last.

    A rung about halves the tolerance, which seldom cuts the excess by more than five.
    """
    hopeless = int(math.log10(max(1, min(excess, 1) / (5 * PEER_ALLOWANCE))))
    return max(rung + 1, min(rung + 1 + hopeless, count - 1))


@dataclass
class Race:
    """`factor` scales the rows. A peer is stopped at `cut_off` times the fastest that counts.

    The sweep's many short rows share `workers`, one for each contender, to spare their start-up.
    """

    workload: Workload
    factor: float = 1
    runs: int = 3
    cut_off: float = 2
    verbose: bool = False
    workers: dict[str, Worker] | None = None
    _our_answer: Any = field(default=None, init=False)
    _best: float = field(default=math.inf, init=False)
    _fastest: float = field(default=math.inf, init=False)

    def __post_init__(self) -> None:
        self.data = self.workload.dataset.load(self.factor)

    def alone(self, threads: int | None, check: bool) -> str:
        """Time riskbound only, and describe the fit in a line."""
        setting, task = self.workload.ours, self.workload.task
        with self._worker(task) as worker:
            trial = self._time(setting.having(n_jobs=threads) if threads else setting, worker)
        first, parts = trial.runs[0], [f"{trial.seconds:.4f} s"]
        if first.added_memory is not None:
            limit = self._memory_limit() / 2**20
            parts += [
                f"+{first.added_memory / 2**20:.0f} MB" + (f" of {limit:.0f}" if limit else "")
            ]
        if "objective_" in first.claims:
            parts += [f"gap {first.claims['duality_gap_']:.1e}"]
            parts += [f"objective {first.claims['objective_']:.8g}"]
        if check and isinstance(task, tasks.Minimisation):
            parts += [f"referee {task.objective(first.answer, self.data):.8g}"]
        return ", ".join(parts)

    def run(self) -> Row:
        workload, task, one_thread = self.workload, self.workload.task, None
        with self._worker(task) as worker:
            ours = self._time(workload.ours, worker)
            # An epoch is sequential.
            if self.workers is None and not isinstance(task, tasks.Epochs):
                one_thread = self._time(workload.ours.having(n_jobs=1), worker, aside=True).seconds
            if self.workers is None and isinstance(task, tasks.LinearFit | tasks.KernelFit):
                self._score(worker.run(workload.ours.having(tol=_TIGHT)).answer)
        self._our_answer = ours.runs[0].answer
        ours.score = self._score(self._our_answer)
        if isinstance(task, tasks.Prediction):
            task = replace(task, support=ours.runs[0].claims["support_"])
        names = dict.fromkeys(setting.contender for setting in workload.peers)
        outcomes = {name: self._peer(name, task) for name in names}
        rivals = {name: self._timing(outcome) for name, outcome in outcomes.items()}
        if isinstance(task, tasks.Comparison):
            differences = [rival.excess for rival in rivals.values() if rival.excess is not None]
            ours.score = min(differences, default=math.inf)
        return Row(
            workload.table,
            workload.title,
            workload.target,
            self._timing(ours),
            rivals,
            one_thread,
            self._memory_limit(),
            self._growth(ours),
        )

    def _worker(
        self, task: tasks.Task, factor: float = 1, name: str = tasks.OURS
    ) -> AbstractContextManager[Worker]:
        worker = Worker(task, self.workload.dataset, self.factor * factor)
        if self.workers is None:
            return closing(worker)
        self.workers.setdefault(name, worker).job = worker.job
        return nullcontext(self.workers[name])

    def _time(self, setting: Setting, worker: Worker, aside: bool = False) -> _Trial:
        """A figure that is an `aside`, and sets no ratio, is not repeated if it is slow."""
        trial = _Trial(setting, [worker.run(setting)])
        if not aside or trial.seconds <= _SLOW_ASIDE:
            self._repeat(trial, worker)
        return trial

    def _repeat(self, trial: _Trial, worker: Worker) -> None:
        sampling = _SAMPLING_SECONDS if self.workers is None else _SWEEP_SAMPLING_SECONDS
        while len(trial.runs) < self.runs or (
            len(trial.runs) < _MOST_RUNS and trial.seconds * len(trial.runs) < sampling
        ):
            trial.runs.append(worker.run(trial.setting))

    def _growth(self, ours: _Trial) -> Growth | None:
        if self.workload.growth is None:
            return None
        with self._worker(self.workload.task, factor := self.workload.growth) as worker:
            other = self._time(self.workload.ours, worker, aside=True)
        trials = (ours, other) if factor > 1 else (other, ours)
        return Growth(
            round(len(self.data.y) * min(1, factor)),
            [trial.seconds for trial in trials],
            [trial.runs[0].added_memory for trial in trials],
        )

    def _score(self, answer: Any) -> float:
        task = self.workload.task
        if isinstance(task, tasks.Comparison):
            return task.difference(answer, self._our_answer)
        objective = task.objective(answer, self.data)
        objective = objective if math.isfinite(objective) else math.inf
        self._best = min(self._best, objective)
        return objective

    def _excess(self, trial: _Trial) -> float:
        minimising = isinstance(self.workload.task, tasks.Minimisation)
        return trial.score / self._best - 1 if minimising else trial.score

    def _counts(self, trial: _Trial) -> bool:
        default = OUR_ALLOWANCE if trial.setting.contender == tasks.OURS else PEER_ALLOWANCE
        return self._excess(trial) <= getattr(self.workload.task, "allowance", default)

    def _peer(self, name: str, task: tasks.Task) -> _Trial | Timing:
        """The peer's fastest setting that counts, or else its closest, or else why it has none."""
        if not peers.installed(name):
            return Timing(note="not installed")
        limit = min(_PATIENCE, max(_SHORTEST_CUT_OFF, self.cut_off * self._fastest))
        limit = limit if self.workers is None else _SWEEP_PATIENCE
        with self._worker(task, name=name) as worker:
            trials, stopped = self._screen(name, worker, limit)
            if counting := [trial for trial in trials if self._counts(trial)]:
                chosen = min(counting, key=lambda trial: trial.seconds)
            elif stopped and (not trials or self._fastest < math.inf):
                return stopped
            else:
                chosen = min(trials, key=lambda one: (round(self._excess(one), 4), one.seconds))
            # One run settles a peer that is slow, or far behind another.
            if chosen.seconds <= min(_SLOW, max(_SHORTEST_CUT_OFF, _BEHIND * self._fastest)):
                self._repeat(chosen, worker)
        if counting:
            self._fastest = min(self._fastest, chosen.seconds)
        return chosen

    def _screen(
        self, name: str, worker: Worker, limit: float
    ) -> tuple[list[_Trial], Timing | None]:
        """Run each setting once, tightening its stopping rule until the answer counts.

        Also returns why a setting was abandoned, if one was.
        """
        trials, stopped = [], None
        for setting in (one for one in self.workload.peers if one.contender == name):
            rung = 0
            while rung < len(setting.ladder):
                tried = setting.having(**setting.ladder[rung])
                try:
                    run = worker.run(tried, limit)
                except Failed as error:
                    self._say(tried, f"failed: {error}")
                    stopped = stopped or Timing(note=f"failed: {error}")
                    break
                if run is None:
                    self._say(tried, f"> {limit:.3g} s")
                    stopped = Timing(cut_off=limit)
                    break
                trials.append(trial := _Trial(tried, [run], self._score(run.answer)))
                self._say(tried, f"{run.seconds:.3g} s, off by {self._excess(trial):.1e}")
                if self._counts(trial):
                    # Its other settings need only be followed until they are slower than this.
                    limit = min(limit, 1.1 * run.seconds + 0.3)
                    break
                if run.seconds > self._fastest and self.workers is not None:
                    break
                rung = _next_rung(rung, len(setting.ladder), self._excess(trial))
        return trials, stopped

    def _timing(self, trial: _Trial | Timing) -> Timing:
        if isinstance(trial, Timing):
            return trial
        first, excess = trial.runs[0], self._excess(trial)
        return Timing(
            seconds=trial.seconds,
            runs=len(trial.runs),
            setting=str(trial.setting),
            excess=excess if math.isfinite(excess) else None,
            counts=self._counts(trial),
            added_memory=first.added_memory,
            process_memory=first.process_memory,
        )

    def _memory_limit(self) -> int:
        """The bytes that riskbound may add to the loaded data; 0 where no limit is stated."""
        data = self.data.stored_as(self.workload.ours.form)
        if self.workload.table == "kernel" and self.workload.cache_megabytes:
            return self.workload.cache_megabytes * 2**20 + 3 * data.feature_bytes
        if self.workload.table != "linear":
            return 0
        n, d = data.X.shape
        outputs = data.y.shape[1] if data.y.ndim == 2 else int(data.y.max()) + 1
        if isinstance(self.workload.task, tasks.Search):
            outputs *= tasks.FOLDS
        # One copy of X plus O(n + d^2), made definite: ten vectors a class, and four matrices.
        return data.feature_bytes + 8 * (10 * outputs * (n + d) + 4 * d * d * (d < n))

    def _say(self, setting: Setting, outcome: str) -> None:
        if self.verbose:
            print(f"    {setting.contender} ({setting}) {outcome}", flush=True)
