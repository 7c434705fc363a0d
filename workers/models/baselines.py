"""Classical baselines. `search: N` tries N random settings on a validation part of the context."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tabsweep.schemas.measures import EVERY_TARGET, NUMBER
from tabsweep.schemas.result import QUANTILES, Predicted
from tabsweep.workers.models.base import Answer, Model, Request
from tabsweep.workers.models.estimator import EstimatorModel
from tabsweep.workers.registry import model

Trials = Annotated[int, Field(ge=0, le=1000)]
SKLEARN = ("scikit-learn",)
# Smaller contexts than these get settings of their own. Larger ones get the library's.
SVM_FOLDS_FROM_ROWS = 64
LIGHTGBM_DEFAULTS_FROM_ROWS = 80


def _log_uniform(low: float, high: float) -> Any:
    from scipy.stats import loguniform

    return loguniform(low, high)


def _by_target(request: Request, for_classes: Any, for_a_number: Any) -> Any:
    return for_a_number if request.target == "number" else for_classes


@model("prior", targets=EVERY_TARGET)
class Prior(Model):
    """The context's class frequencies, or its target's mean and quantiles, whatever the query."""

    gives_quantiles = True

    def predict(self, request: Request) -> Answer:
        if request.target == "number":
            rows = len(request.queries)
            quantiles = np.tile(np.quantile(request.y, QUANTILES), (rows, 1))
            return Predicted(np.full(rows, request.y.mean()), quantiles)
        mix = np.bincount(request.y) / len(request.y)
        return mix[None].repeat(len(request.queries), axis=0)


@model("logreg", libraries=SKLEARN, targets=("classes",))
def logreg(C: Annotated[float, Field(gt=0)] = 1.0, search: Trials = 0) -> Model:
    """Logistic regression."""
    from sklearn.linear_model import LogisticRegression

    return EstimatorModel(
        lambda request: LogisticRegression(C=C, max_iter=1000),
        lambda request: {"C": _log_uniform(1e-3, 1e3)},
        search,
    )


@model("ridge", libraries=SKLEARN, targets=NUMBER)
def ridge(alpha: Annotated[float, Field(gt=0)] = 1.0, search: Trials = 0) -> Model:
    """Ridge regression."""
    from sklearn.linear_model import Ridge

    space = {"alpha": _log_uniform(1e-3, 1e3)}
    return EstimatorModel(lambda request: Ridge(alpha), lambda request: space, search)


@model("linear", libraries=SKLEARN, targets=EVERY_TARGET)
def linear(target_kind: str, search: Trials = 0) -> Model:
    """`logreg` for classes and `ridge` for a number, so that one level has both."""
    return ridge(search=search) if target_kind == "number" else logreg(search=search)


@model("svm", version=2, libraries=SKLEARN, targets=EVERY_TARGET)
def svm(search: Trials = 0) -> Model:
    """A support vector machine with a Gaussian kernel, and Platt's probabilities."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import SVC, SVR

    def make(request: Request) -> Any:
        if request.target == "number":
            return SVR()
        # Tiny folds' scores can run against the labels, and the sigmoid then reverses the ranking.
        is_small = len(request.y) < SVM_FOLDS_FROM_ROWS
        folds = 1 if is_small else min(5, np.bincount(request.y).min())
        # Then, and if a class has only one row to hold out, calibrate on the context itself.
        everything = np.arange(len(request.y))
        splits = int(folds) if folds > 1 else [(everything, everything)]
        return CalibratedClassifierCV(SVC(), cv=splits, ensemble=bool(folds < 2))

    def space(request: Request) -> dict[str, Any]:
        own = {"C": _log_uniform(1e-2, 1e3), "gamma": _log_uniform(1e-4, 1)}
        return _by_target(request, {f"estimator__{name}": own[name] for name in own}, own)

    return EstimatorModel(make, space, search, scales_target=True)


@model("mlp", libraries=SKLEARN, targets=EVERY_TARGET)
def mlp(search: Trials = 0) -> Model:
    """A multilayer perceptron."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    space = {
        "hidden_layer_sizes": [(64,), (128,), (128, 64), (256, 128)],
        "alpha": _log_uniform(1e-6, 1),
        "learning_rate_init": _log_uniform(1e-4, 1e-2),
    }
    return EstimatorModel(
        lambda request: _by_target(request, MLPClassifier, MLPRegressor)(),
        lambda request: space,
        search,
        scales_target=True,
    )


@model("knn", libraries=SKLEARN, targets=EVERY_TARGET)
def knn(search: Trials = 0) -> Model:
    """k nearest neighbours."""
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    return EstimatorModel(
        lambda request: _by_target(request, KNeighborsClassifier, KNeighborsRegressor)(
            min(5, len(request.y))
        ),
        lambda request: {
            "n_neighbors": range(1, min(50, len(request.y)) + 1),
            "weights": ["uniform", "distance"],
            "p": [1, 2],
        },
        search,
    )


@model("random-forest", libraries=SKLEARN, targets=EVERY_TARGET)
def random_forest(search: Trials = 0) -> Model:
    """A random forest."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    space = {
        "n_estimators": [100, 200, 300],
        "max_depth": [None, 4, 8, 16],
        "min_samples_leaf": [1, 2, 4, 8],
        "max_features": ["sqrt", "log2", 0.5],
    }
    return EstimatorModel(
        lambda request: _by_target(request, RandomForestClassifier, RandomForestRegressor)(),
        lambda request: space,
        search,
        scales_target=True,
    )


@model("lightgbm", version=2, libraries=("lightgbm",), targets=EVERY_TARGET)
def lightgbm(search: Trials = 0) -> Model:
    """LightGBM's gradient-boosted trees."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    def make(request: Request) -> Any:
        trees = _by_target(request, LGBMClassifier, LGBMRegressor)(n_jobs=1, verbose=-1)
        share = len(request.y) / LIGHTGBM_DEFAULTS_FROM_ROWS
        if share < 1:
            # With 20 rows to a leaf it cannot split 39. And 100 trees would be sure of their noise.
            trees.set_params(
                min_child_samples=max(1, int(share * trees.min_child_samples)),
                n_estimators=int(share * trees.n_estimators),
                min_data_in_bin=1,
            )
        return trees

    def space(request: Request) -> dict[str, Any]:
        largest_leaf = make(request).min_child_samples
        return {
            "n_estimators": [50, 100, 200, 400],
            "learning_rate": _log_uniform(0.01, 0.3),
            "num_leaves": [7, 15, 31, 63],
            "min_child_samples": sorted({min(rows, largest_leaf) for rows in (2, 5, 10, 20)}),
            "colsample_bytree": [0.5, 0.75, 1.0],
        }

    return EstimatorModel(make, space, search, scales_target=True)


@model("catboost", libraries=("catboost",), extra="catboost", targets=EVERY_TARGET)
def catboost(iterations: Annotated[int, Field(ge=1)] = 1000, search: Trials = 0) -> Model:
    """CatBoost's gradient-boosted trees."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    space = {
        "learning_rate": _log_uniform(0.01, 0.3),
        "depth": [4, 6, 8],
        "l2_leaf_reg": _log_uniform(1, 10),
    }
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    return EstimatorModel(
        lambda request: _by_target(request, CatBoostClassifier, CatBoostRegressor)(
            iterations, random_seed=request.seed, **quiet
        ),
        lambda request: space,
        search,
        scales_target=True,
    )
