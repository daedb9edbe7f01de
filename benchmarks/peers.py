"""The settings in which each peer is tried, the likely fastest first."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from joblib import cpu_count

from benchmarks.tasks import Setting

#: Each peer's module and distribution.
PACKAGES = {
    "scikit-learn": ("sklearn", "scikit-learn"),
    "intelex": ("sklearnex", "scikit-learn-intelex"),
    "LIBSVM": ("libsvm", "libsvm-official"),
    "LIBLINEAR": ("liblinear", "liblinear-official"),
    "Snap ML": ("snapml", "snapml"),
    "skglm": ("skglm", "skglm"),
}

_CACHE_MEGABYTES = 2048
_TOLERANCES = [float(f"{digit}e{power}") for power in range(0, -7, -1) for digit in (5, 2, 1)]
# Tried when the default cap on iterations ends the fit before any tolerance does.
_MORE_ITERATIONS = [{"tol": 0.01, "max_iter": cap} for cap in (4000, 16_000, 64_000)]

_LIBLINEAR = "benchmarks.adapters:Liblinear"
_SNAP_ML = "benchmarks.adapters:Snapml"
_LOGISTIC = "sklearn.linear_model:LogisticRegression"


def installed(peer: str) -> bool:
    return find_spec(PACKAGES[peer][0]) is not None


def _ladder(loosest: float, tightest: float = 0) -> list[dict[str, Any]]:
    return [{"tol": tol} for tol in _TOLERANCES if tightest <= tol <= loosest]


def kernel_machines(
    params: dict[str, float], loosest: float, forms: Sequence[str] = ("dense32", "dense64")
) -> list[Setting]:
    """`forms` are intelex's; the others compute in float64, and LIBSVM only on sparse rows."""
    name = "SVR" if "epsilon" in params else "SVC"
    params = {**params, "cache_size": _CACHE_MEGABYTES}
    ladder, storage = _ladder(loosest, 1e-5), forms[0][:-2]
    return [
        *[Setting("intelex", f"sklearnex.svm:{name}", form, params, ladder) for form in forms],
        Setting("LIBSVM", "benchmarks.adapters:Libsvm", "sparse64", params, ladder),
        Setting("scikit-learn", f"sklearn.svm:{name}", f"{storage}64", params, ladder),
    ]


def _snap_ml(loss: str, C: float, storage: str) -> list[Setting]:
    """It computes in float32, and is sometimes faster on one thread than on all."""
    ladder = _ladder(0.1, 1e-5) + [{**rung, "tol": 1e-6} for rung in _MORE_ITERATIONS]
    setting = Setting("Snap ML", _SNAP_ML, f"{storage}32", {"loss": loss, "C": C}, ladder)
    return [setting.having(n_jobs=count) for count in sorted({cpu_count(), 1}, reverse=True)]


def hinge(C: float, storage: str) -> list[Setting]:
    ladder = _ladder(5, 0.01)
    params = {"loss": "hinge", "C": C, "random_state": 0}
    linear_kernel = {"kernel": "linear", "C": C, "cache_size": _CACHE_MEGABYTES}
    capped = ladder + _MORE_ITERATIONS
    return [
        Setting("LIBLINEAR", _LIBLINEAR, "sparse64", {"solver": 3, "C": C}, ladder),
        *_snap_ml("hinge", C, storage),
        Setting("scikit-learn", "sklearn.svm:LinearSVC", f"{storage}64", params, capped),
        Setting("intelex", "sklearnex.svm:SVC", f"{storage}32", linear_kernel, _ladder(0.1, 1e-3)),
    ]


def squared_hinge(C: float) -> list[Setting]:
    liblinear = Setting("LIBLINEAR", _LIBLINEAR, "sparse64", {"C": C}, _ladder(1))
    scikit = Setting("scikit-learn", "sklearn.svm:LinearSVC", "sparse64", {"C": C}, _ladder(1))
    return [
        *[liblinear.having(solver=solver) for solver in (2, 1)],
        *[scikit.having(dual=dual) for dual in (False, True)],
        *_snap_ml("squared_hinge", C, "sparse"),
    ]


def logistic(C: float, forms: Sequence[str], solvers: Sequence[str]) -> list[Setting]:
    liblinear = Setting("LIBLINEAR", _LIBLINEAR, "sparse64", {"C": C}, _ladder(5))
    return [
        *[liblinear.having(solver=solver) for solver in (0, 7)],
        *_snap_ml("logistic", C, "sparse"),
        *softmax(C, forms, solvers, loosest=0.01),
    ]


def l1_logistic(C: float, storage: str) -> list[Setting]:
    return [
        Setting("LIBLINEAR", _LIBLINEAR, "sparse64", {"solver": 6, "C": C}, _ladder(0.05)),
        Setting("skglm", "benchmarks.adapters:Skglm", f"{storage}64", {"C": C}, _ladder(1)),
    ]


def softmax(
    C: float, forms: Sequence[str], solvers: Sequence[str], loosest: float
) -> list[Setting]:
    """LIBLINEAR and Snap ML fit one class against the rest, which is another problem."""
    params = {"C": C, "max_iter": 10_000}
    estimators = {"scikit-learn": _LOGISTIC, "intelex": _LOGISTIC.replace("sklearn", "sklearnex")}
    return [
        Setting(peer, estimator, form, {**params, "solver": solver}, _ladder(loosest))
        for peer, estimator in estimators.items()
        for solver in solvers
        for form in forms
        # In other settings intelex hands the fit to scikit-learn.
        if peer != "intelex" or (solver in ("lbfgs", "newton-cg") and form.startswith("dense"))
    ]


def ridge(alpha: float, forms: Sequence[str] = ("dense32", "dense64")) -> list[Setting]:
    """On sparse rows intelex hands the fit to scikit-learn, which iterates."""
    setting = Setting("scikit-learn", "sklearn.linear_model:Ridge", forms[0], {"alpha": alpha})
    if forms[0].startswith("sparse"):
        setting = replace(setting, ladder=_ladder(0.05))
        solvers = ("sparse_cg", "lsqr")
        return [replace(setting, form=f).having(solver=s) for s in solvers for f in forms]
    intelex = replace(setting, contender="intelex", estimator="sklearnex.linear_model:Ridge")
    return [replace(peer, form=form) for peer in (intelex, setting) for form in forms]


def ridge_search() -> list[Setting]:
    estimator = "sklearn.linear_model:RidgeCV"
    return [Setting("scikit-learn", estimator, form) for form in ("dense32", "dense64")]


def hinge_search() -> list[Setting]:
    """Each tolerance is the loosest that counts in a single fit at C = 1."""
    params = {"loss": "hinge", "tol": 0.2, "random_state": 0}
    return [
        Setting("LIBLINEAR", _LIBLINEAR, "sparse64", {"solver": 3, "tol": 0.2}),
        Setting("scikit-learn", "sklearn.svm:LinearSVC", "sparse64", params),
        Setting("Snap ML", _SNAP_ML, "sparse32", {"loss": "hinge", "tol": 1e-5}),
    ]


def logistic_search() -> list[Setting]:
    """Tolerances as in `hinge_search`. LogisticRegressionCV warm-starts along C."""
    params = {"l1_ratios": (0,), "use_legacy_attributes": False}
    path = Setting("scikit-learn", f"{_LOGISTIC}CV", "sparse64", params)
    return [
        path.having(solver="newton-cholesky", tol=5e-3),
        path.having(solver="newton-cg", tol=5e-4),
        path.having(solver="lbfgs", tol=1e-4),
        Setting("LIBLINEAR", _LIBLINEAR, "sparse64", {"solver": 0, "tol": 5e-3}),
        Setting("Snap ML", _SNAP_ML, "sparse32", {"loss": "logistic", "tol": 0.01}),
    ]


def scikit_learn(estimator: str, params: dict[str, Any], forms: Sequence[str]) -> list[Setting]:
    return [Setting("scikit-learn", f"sklearn.{estimator}", form, params) for form in forms]
