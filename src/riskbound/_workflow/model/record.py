"""What a fit found out, as the JSON that the model file keeps and the report draws.

`Summary` is what `--json` prints. `Details` is everything else that the report shows. Both are
part of the file format, so a key may be added but never changed or removed.
"""

from typing import Any, TypeAlias, TypedDict

Label: TypeAlias = str | int | float | bool


class MemberRecord(TypedDict):
    family: str  # a --model name
    weight: float
    settings: dict[str, Any]


class Summary(TypedDict):
    task: str  # "classification" or "regression"
    target: str
    classes: list[Label] | None
    positive: Label | None  # with two classes
    threshold: float | None  # with two classes: the positive one is predicted above this chance
    model: str  # a --model name, or "blend"
    params: dict[str, Any]  # empty for a blend
    members: list[MemberRecord]  # the heaviest first
    rows: dict[str, int]  # "train" and "holdout"
    duality_gap: float | None
    converged: bool
    baseline: float | None  # the certificate's metric for a constant guess
    certificate: dict[str, Any] | None  # Certificate.to_dict()
    other_certificates: list[dict[str, Any]]
    scores: dict[str, float]  # error, balanced_error, auc, precision, recall; or rmse, mae, r2
    cross_validation: dict[str, float] | None  # the same, estimated within the training rows
    seed: int
    notes: list[str]
    warnings: list[str]


class PathPoint(TypedDict):
    params: dict[str, Any]
    loss: float  # the mean over the folds
    spread: float  # its standard error


class FamilyResult(TypedDict):
    """One family's best settings."""

    model: str
    title: str
    rows: int  # fewer than the training rows if it was tuned on a sample
    params: dict[str, Any]
    loss: float  # in Details.loss_name
    spread: float
    weight: float  # in the model


class RegularisationPath(TypedDict):
    """The settings that one family tried."""

    title: str
    chosen: dict[str, Any]
    axis: str  # the parameter to put on the x axis; any other one separates the lines
    loss_name: str
    rows: int
    candidates: list[PathPoint]


class LearningCurve(TypedDict):
    """With the chosen settings, inside the training part."""

    rows: list[int]
    loss_name: str
    training: list[float]
    validation: list[float]
    verdict: str  # whether more data would help


class Histogram(TypedDict):
    edges: list[float]
    counts: list[int]


class Grid(TypedDict):
    """Counts in equal cells, between the two ends of each axis."""

    x: list[float]
    y: list[float]
    counts: list[list[int]]


class TheoreticalBound(TypedDict):
    name: str
    value: float  # on the error; 1 or more is vacuous
    note: str


class HeldOut(TypedDict, total=False):
    confusion: list[list[int]]  # [true][predicted] in the order of classes; up to 50 classes
    roc: dict[str, list[float]]  # false_positive_rate, true_positive_rate; with two classes
    precision_recall: dict[str, list[float]]  # precision, recall; with two classes
    calibration: dict[str, list[float]]  # predicted, observed, rows; by bin of probability
    coverage: dict[str, list[float]]  # predicted, covered, width, rows; by bin of prediction
    margins: Histogram  # the true class's lead over its best rival; negative is a mistake
    agreement: Grid  # the actual value against the predicted
    residuals: Grid  # their difference against the predicted


class Details(TypedDict):
    source: str
    command: str  # repeats the run
    version: str
    title: str  # the model, in words
    target_by_default: bool  # the last column was taken because none was named
    uncertified: str | None  # why there is no certificate
    verdict: list[str]  # the result in plain sentences
    assumptions: list[str]  # what the certificate rests on
    columns: list[dict[str, Any]]  # Encoder.describe(), and the columns that have another role
    loss_name: str  # of the comparisons
    comparisons: list[FamilyResult]
    path: RegularisationPath | None
    learning_curve: LearningCurve | None
    held_out: HeldOut
    influence: dict[str, float]  # column: share of the change in score when it is shuffled
    theory: list[TheoreticalBound]
