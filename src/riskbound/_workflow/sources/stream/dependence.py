"""Choosing a streamed table's split from its sample, as `prepare` does from all the rows."""

from dataclasses import replace

from riskbound._runtime.errors import InputError
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.dependence.dates import direction
from riskbound._workflow.sources.dependence.derived import CANNOT_PICK_OUT, are_derived
from riskbound._workflow.sources.dependence.find import Dependence, find_dependence, find_originals
from riskbound._workflow.sources.prepare import plan_holdout
from riskbound._workflow.sources.roles import labelled_rows, settle_task
from riskbound._workflow.sources.split import held_out_count
from riskbound._workflow.sources.stream.holdout import Holdout
from riskbound._workflow.sources.stream.scan import Scan
from riskbound.bounds._certificate import fewest_rows

# The latest rows can be found by their position if this many more steps go one way than the other.
_SORTED = 0.9999


def settle_split(scan: Scan, sample: Table, options: FitOptions) -> tuple[Dependence, str | None]:
    """How the rows depend on each other, and why there is no certificate, if so.

    If the first pass held out the wrong rows for that, the scan is made again.
    """
    dependence = Dependence() if options.independent else _find(scan, sample)
    task = settle_task(sample, scan.roles.target, options)
    if options.refit or options.test is not None:
        return dependence, plan_holdout(scan.rows, dependence.unit, task, options)[1]
    uncertified = None
    if (times := dependence.times(sample)) is not None:
        if not dependence.subject_columns and abs(way := direction(times)) >= _SORTED:
            count = held_out_count(scan.rows, options.holdout)
            period = range(scan.rows - count, scan.rows) if way > 0 else range(count)
            scan.split_again(Holdout(options, dependence, period))
        else:
            uncertified = _cannot_stream(dependence)
    elif not options.independent and _has_derived(scan, sample, dependence):
        uncertified = CANNOT_PICK_OUT
    elif dependence.unit != "row" and scan.roles.group is None:
        scan.split_again(Holdout(options, dependence))
    needed = fewest_rows(task, options.confidence)
    if uncertified is None and options.holdout is None and scan.holdout.units < needed:
        uncertified = f"that takes {needed} held-out {dependence.unit}s, and the table has too few"
    if uncertified is not None:
        scan.split_again(Holdout(replace(options, holdout=None, refit=True), dependence))
    return dependence, uncertified


def _find(scan: Scan, sample: Table) -> Dependence:
    """A thin sample parts a subject's few rows, which the file's first rows may show together."""
    found = find_dependence(sample, scan.roles, len(sample) / scan.rows)
    if found.unit == "row" and len(sample) < scan.rows / 2:
        head = labelled_rows(scan.head, scan.roles.target)[0]
        nearby = find_dependence(head, scan.roles) if len(head) else found
        if nearby.unit != "row" or nearby.series:
            return replace(nearby, time=found.time)
    return found


def _has_derived(scan: Scan, sample: Table, dependence: Dependence) -> bool:
    originals = find_originals(sample, scan.roles, dependence)
    return originals is None or bool(are_derived(originals).any())


def _cannot_stream(dependence: Dependence) -> str:
    name = quoted(dependence.time)
    cause = "the latest rows of an unsorted file"
    if dependence.subject_columns:
        cause = "the groups that start last"
    remedy = "Put the latest rows in a file of their own, and name it with --test"
    if not dependence.found:
        raise InputError(f"With --stream, --time cannot find {cause}. {remedy}.")
    return f"the rows follow {name}, and --stream cannot find {cause}. {remedy}"
