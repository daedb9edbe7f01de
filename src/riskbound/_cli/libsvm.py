"""riskbound libsvm: svm-train, svm-predict and svm-scale, with their own flags and files."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from riskbound._cli.outputs import check_outputs
from riskbound._cli.terminal import progress, say
from riskbound._runtime.errors import InputError
from riskbound._runtime.files import FileKind, atomic_write, starts_with

app = typer.Typer(help="Stand in for svm-train, svm-predict and svm-scale.", no_args_is_help=True)

_MODEL = FileKind("a LIBSVM model", starts_with(rb"svm_type "))
# The labels' line, or else nothing but a number on each line; the last may be cut short.
_PREDICTIONS = FileKind(
    "a file of LIBSVM predictions",
    starts_with(
        rb"label(s| normal outlier)[-\d ]*\r?\n"
        rb"|(-?([\d.]+(e[-+]\d+)?|nan|inf)\r?\n)+[-+.\w]*\r?\Z"
    ),
)
_RANGES = FileKind("a range file", starts_with(rb"[xy]\r?\n\S+ \S+\r?\n"))


def _flag(name: str, metavar: str, text: str, **settings: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, **settings)


_SVM_TYPES = "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR."
_KERNELS = "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed."
_Probability = Annotated[int, _flag("-b", "0|1", "1 for probabilities.", min=0, max=1)]
_Quiet = Annotated[bool, typer.Option("-q", help="Print no summary.")]


class _WithClassWeights(TyperCommand):
    """In `-w3 2` the class is part of the flag, so it is moved into the value: `-w 3=2`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words, rewritten = iter(args), []
        for word in words:
            if word == "--":
                rewritten += [word, *words]
            elif word.startswith("-w"):
                rewritten += ["-w", f"{word[2:]}={next(words, '')}"]
            else:
                rewritten.append(word)
        return super().parse_args(ctx, rewritten)


def _class_weights(given: list[str]) -> dict[int, float]:
    """A class that is named twice gets the product, as in LIBSVM."""
    weights: dict[int, float] = {}
    for text in given:
        label, _, weight = text.partition("=")
        try:
            weights[int(label)] = weights.get(int(label), 1) * float(weight)
        except ValueError:
            raise InputError(
                f"'-w{label} {weight}' is not a class and its weight, such as -w1 2 or -w-1 0.5."
            ) from None
    return weights


@app.command(cls=_WithClassWeights, no_args_is_help=True)
def train(
    training_file: Annotated[str, typer.Argument(metavar="TRAINING_FILE")],
    model_file: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL_FILE]", help="Default: the training file's name + .model."),
    ] = None,
    svm_type: Annotated[int, _flag("-s", "TYPE", _SVM_TYPES, min=0, max=4)] = 0,
    kernel_type: Annotated[int, _flag("-t", "KERNEL", _KERNELS, min=0, max=4)] = 2,
    degree: Annotated[int, _flag("-d", "DEGREE", "Of the polynomial.")] = 3,
    gamma: Annotated[float, _flag("-g", "GAMMA", "0 means 1 / the number of features.")] = 0,
    coef0: Annotated[float, _flag("-r", "COEF0", "Of the polynomial and the sigmoid.")] = 0,
    cost: Annotated[float, _flag("-c", "COST", "C, for types 0, 3 and 4.")] = 1,
    nu: Annotated[float, _flag("-n", "NU", "For types 1, 2 and 4.")] = 0.5,
    tube: Annotated[float, _flag("-p", "EPSILON", "The tube's half-width, for type 3.")] = 0.1,
    cache: Annotated[float, _flag("-m", "MB", "The size of the kernel cache.")] = 100,
    eps: Annotated[float, _flag("-e", "TOLERANCE", "Ten times the relative duality gap.")] = 1e-3,
    shrinking: Annotated[int, _flag("-h", "0|1", "Has no effect.", min=0, max=1)] = 1,
    probability: _Probability = 0,
    weights: Annotated[
        list[str] | None, _flag("-w", "i WEIGHT", "-w1 2 doubles C for class 1; repeat.")
    ] = None,
    folds: Annotated[int | None, _flag("-v", "N", "Only cross-validate.", min=2)] = None,
    quiet: _Quiet = False,
) -> None:
    """Train a support vector machine, as svm-train does."""
    from riskbound._interchange.libsvm import messages, model, training
    from riskbound._interchange.libsvm.model_file import write_model
    from riskbound._interchange.libsvm.summary import training_summary
    from riskbound._tables.read.libsvm import read_libsvm

    options = training.Options(
        svm_type=model.SVM_TYPES[svm_type],
        kernel_type=model.KERNEL_TYPES[kernel_type],
        degree=degree,
        gamma=gamma,
        coef0=coef0,
        C=cost,
        nu=nu,
        p=tube,
        cache_size=cache,
        eps=eps,
        probability=bool(probability),
        weights=_class_weights(weights or []),
    )
    model_file = model_file or Path(Path(training_file).name + ".model")
    check_outputs([(None if folds else model_file, _MODEL)], [training_file])
    data = read_libsvm(training_file)
    if folds:
        with progress():
            predicted = training.cross_validate(data, training_file, options, folds)
        say(messages.cross_validation_scores(options.svm_type, data.labels, predicted))
        return
    with progress():
        trained = training.train(data, training_file, options)
    write_model(trained.model, model_file)
    if not quiet:
        say("\n".join(training_summary(trained, data.labels, options)))


@app.command(no_args_is_help=True)
def predict(
    test_file: Annotated[str, typer.Argument(metavar="TEST_FILE")],
    model_file: Annotated[Path, typer.Argument(metavar="MODEL_FILE")],
    output_file: Annotated[Path, typer.Argument(metavar="OUTPUT_FILE")],
    probability: _Probability = 0,
    quiet: _Quiet = False,
) -> None:
    """Predict with a LIBSVM model, as svm-predict does."""
    from riskbound._interchange.libsvm import messages
    from riskbound._interchange.libsvm.model import REGRESSORS
    from riskbound._interchange.libsvm.model_file import read_model
    from riskbound._tables.read.libsvm import read_libsvm

    check_outputs([(output_file, _PREDICTIONS)], [test_file, model_file])
    model = read_model(model_file)
    if probability and not model.has_probabilities:
        raise InputError(f"{model_file} gives no probabilities. Train it with -b 1.")
    data = read_libsvm(test_file)
    predictions = model.predict(data, test_file, bool(probability))
    with atomic_write(output_file) as scratch, scratch.open("w", newline="\n") as file:
        file.writelines(messages.output_lines(model, predictions))
    if quiet:
        return
    if probability and model.svm_type in REGRESSORS:
        say(messages.laplace_notice(model))
    elif model.has_probabilities and not probability:
        say("Model supports probability estimates, but disabled in prediction.")
    say(messages.prediction_scores(model.svm_type, data.labels, predictions.values))


@app.command(no_args_is_help=True)
def scale(
    data_file: Annotated[str, typer.Argument(metavar="DATA_FILE")],
    lower: Annotated[float, _flag("-l", "LOWER", "The features' lower limit.")] = -1,
    upper: Annotated[float, _flag("-u", "UPPER", "The features' upper limit.")] = 1,
    label_limits: Annotated[
        tuple[float, float] | None, _flag("-y", "LOWER UPPER", "Scale the labels too.")
    ] = None,
    save: Annotated[Path | None, _flag("-s", "FILE", "Save the ranges.")] = None,
    restore: Annotated[Path | None, _flag("-r", "FILE", "Use saved ranges and limits.")] = None,
) -> None:
    """Scale a data file to standard output, as svm-scale does."""
    from riskbound._interchange.libsvm import scaling
    from riskbound._tables.read.libsvm import read_libsvm

    if save and restore:
        raise InputError("-s and -r cannot be used together: either save ranges or restore them.")
    target = scaling.Interval(lower, upper).checked("-l and -u")
    label_target = scaling.Interval(*label_limits).checked("-y") if label_limits else None
    check_outputs([(save, _RANGES)], [data_file, restore])
    data = read_libsvm(data_file)
    if restore:
        ranges = scaling.with_index_zero(scaling.read_ranges(restore), data, restore)
        scaling.warn_of_lost_features(data, ranges, restore)
    else:
        ranges = scaling.Ranges.fit(data.features, target)
        scaling.warn_of_index_zero(ranges, data_file)
    if label_target and not ranges.labels:
        observed = scaling.Interval(data.labels.min(), data.labels.max())
        ranges = replace(ranges, labels=scaling.LabelScaling(label_target, observed))
    if save:
        scaling.write_ranges(ranges, save)
    sys.stdout.writelines(scaling.scaled_text(data, ranges, data_file))
