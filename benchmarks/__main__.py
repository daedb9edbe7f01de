"""Time riskbound beside its peers: python -m benchmarks [ROW ...]."""

import argparse
import sys
import time
from dataclasses import replace
from fnmatch import fnmatch

from benchmarks import results, tables
from benchmarks.data import Unavailable
from benchmarks.race import Race
from benchmarks.start_up import JOBS, run_job
from benchmarks.sweep import SWEEP
from benchmarks.worker import Failed, Worker
from benchmarks.workloads import WORKLOADS

_WORKLOADS = {workload.name: workload for workload in [*WORKLOADS, *SWEEP]}
TABLES = {name: one.table for name, one in _WORKLOADS.items()} | dict.fromkeys(JOBS, "job")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Rows: {', '.join(TABLES)}."
    )
    add = parser.add_argument
    add("rows", nargs="*", help="names, patterns ('hinge-*'), kernel, linear, boosting, sweep, job")
    add("--save", action="store_true", help="merge the rows into benchmarks/results.json")
    add("--publish", action="store_true", help="only rewrite the docs from the saved results")
    add("--verbose", action="store_true", help="print every setting tried")
    add("--runs", type=int, default=3, help="the least number of timed runs")
    add(
        "--cut-off",
        type=float,
        default=2,
        help="stop a peer at this multiple of the fastest's time",
    )
    add("--fraction", type=float, default=1, help="multiply the number of rows by this")
    add("--alone", action="store_true", help="time riskbound only")
    add("--threads", type=int, help="with --alone: riskbound's threads")
    add("--check", action="store_true", help="with --alone: ask the referee too")
    forms = [f"{storage}{bits}" for storage in ("dense", "sparse") for bits in (64, 32)]
    add("--form", choices=forms, help="with --alone: how riskbound's input is stored")
    return parser


def _selected(patterns: list[str], parser: argparse.ArgumentParser) -> list[str]:
    chosen = []
    for pattern in patterns or ["*"]:
        found = [
            name for name, table in TABLES.items() if fnmatch(name, pattern) or table == pattern
        ]
        chosen += found or parser.error(f"no row matches {pattern!r}; --help lists them")
    return list(dict.fromkeys(chosen))


def _run(name: str, options: argparse.Namespace, workers: dict[str, Worker]) -> bool:
    """Measure and print one row; return whether riskbound's answer stood."""
    start = time.monotonic()
    if name in JOBS:
        row = run_job(name, options.runs)
    else:
        workload = _WORKLOADS[name]
        if options.alone and options.form:
            workload = replace(workload, ours=replace(workload.ours, form=options.form))
        race = Race(workload, options.fraction, options.runs, options.cut_off, options.verbose)
        race.workers = workers if workload.table == "sweep" else None
        if options.alone:
            print(f"{name}: {race.alone(options.threads, options.check)}", flush=True)
            return True
        row = race.run()
    print(f"{name} (took {time.monotonic() - start:.0f} s): {tables.summary(row)}", flush=True)
    if options.save:
        results.save(name, row)
    return row.verdict != "failed"


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.save and (options.alone or options.fraction != 1 or options.runs < 3):
        parser.error("--save keeps only full runs: all rows, the peers, and three runs or more")
    if options.publish:
        from benchmarks.publish import publish

        publish(results.Results.read(), list(TABLES))
        return 0
    sound, workers = True, {}
    for name in _selected(options.rows, parser):
        try:
            sound &= _run(name, options, workers)
        except Unavailable as reason:
            print(f"{name}: skipped, {reason}", flush=True)
        except Failed as error:
            print(f"{name}: failed, {error}", flush=True)
            sound = False
    for worker in workers.values():
        worker.close()
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
