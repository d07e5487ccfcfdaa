"""Logistic regression on frozen features, and cross-validation that keeps groups together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from auditor.compute.products import products
from auditor.compute.threads import blocks, one_blas_thread, threaded
from auditor.inputs.sampling import turns
from auditor.inputs.tasks import Task, task_of

WIDTH = 256
MOST_FITTED = 50_000
LEAST_FITTED_PER_CLASS = 20


@dataclass(frozen=True)
class Projection:
    """Centres features and keeps their strongest directions. It never sees a label."""

    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, width: int = WIDTH, whitening: float = 0.0) -> "Projection":
        """`whitening` runs from 0 to 1, at which all directions count alike."""
        from sklearn.decomposition import PCA

        solver = "full" if len(features) < features.shape[1] else "covariance_eigh"
        if whitening and min(features.shape) > 4 * width:
            solver = "randomized"
        with np.errstate(invalid="ignore", divide="ignore"):  # Equal images have no variance.
            fitted = PCA(
                min(width, *features.shape), svd_solver=solver, iterated_power=2, random_state=0
            ).fit(features)
        # The weakest directions of a small set are noise, which must not be blown up.
        variance = np.nan_to_num(fitted.explained_variance_)
        scale = (variance + 1e-3 * variance.max() + 1e-12) ** (-whitening / 2)
        return cls(fitted.mean_, np.ascontiguousarray(fitted.components_.T * scale))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        reduced = (features - self.centre) @ self.axes
        return reduced / np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 1e-6)


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    bias: np.ndarray
    task: Task

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.task.probabilities(features @ self.weights + self.bias)

    def decide(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        parts = (self(features[rows[block]]) for block in blocks(len(rows)))
        return np.concatenate([self.task.decide(part) for part in parts])


Fitter = Callable[[np.ndarray, np.ndarray, int], Linear]


def fit(
    features: np.ndarray,
    labels: np.ndarray,
    classes: int,
    strength: float = 10.0,
    near: Linear | None = None,
) -> Linear:
    """As scikit-learn's LogisticRegression(C=strength), but in one float32 fit for all labels of
    multi-label data, and with a column for classes that these rows lack."""
    features = np.ascontiguousarray(features, np.float32)
    task, (count, width), penalty = task_of(labels), features.shape, 1 / strength
    count, (forward, backward) = max(count, 1), products(features)
    # The slight pull on the bias keeps that of an absent class finite.
    pulls = np.array([*[penalty] * width, 1e-3], np.float32)[:, None]
    # Steps that are scaled by a guess of the loss's curvature take half as many rounds.
    energy = np.append(np.einsum("nw,nw->w", features, features), np.float32(count))[:, None]
    scale = ((0.1 * energy / classes + pulls) / count) ** -0.5

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.astype(np.float32).reshape(width + 1, classes) * scale
        loss, error = task.loss(forward(parameters[:-1]) + parameters[-1], labels)
        gradient = np.vstack([backward(error), error.sum(0)]) + pulls * parameters
        loss += (pulls * parameters**2).sum() / 2
        return float(loss) / count, (gradient * scale).ravel().astype(float) / count

    options = {"maxiter": 100, "gtol": 1e-5, "ftol": 1e-5}
    start = np.vstack([near.weights, near.bias]) if near else np.zeros((width + 1, classes))
    with one_blas_thread():
        best = minimize(
            loss_and_gradient, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options
        ).x
    parameters = best.astype(np.float32).reshape(width + 1, classes) * scale
    return Linear(parameters[:-1], parameters[-1], task)


def fit_rows(
    features: np.ndarray, rows: np.ndarray, labels: np.ndarray, classes: int, fitter: Fitter = fit
) -> Linear:
    """On these rows, or on a sample of many in which no class is lost. `labels` go with `rows`."""
    if len(rows) > MOST_FITTED:
        order = np.random.default_rng(0).permutation(len(rows))
        turn = turns(task_of(labels).main_class(labels)[order])
        some = np.sort(
            order[(turn < LEAST_FITTED_PER_CLASS) | (np.arange(len(rows)) < MOST_FITTED)]
        )
        rows, labels = rows[some], labels[some]
    return fitter(features[rows], labels, classes)


def sampling_note(rows: int) -> str:
    """A sentence for a summary, after a space; nothing if all of so many rows are fitted."""
    return f" The probe learned from a sample of about {MOST_FITTED:,}." * (rows > MOST_FITTED)


def fold_models(
    features: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    classes: int,
    folds: np.ndarray,
    fitter: Fitter = fit,
) -> dict[int, Linear]:
    """For each fold, a model that has not seen it. `labels` and `folds` go with `rows`."""

    def without(fold: int) -> Linear:
        return fit_rows(features, rows[folds != fold], labels[folds != fold], classes, fitter)

    names = np.unique(folds).tolist()
    with one_blas_thread():
        return dict(zip(names, threaded(without, names), strict=True))


def predict_folds(
    models: dict[int, Linear],
    features: np.ndarray,
    rows: np.ndarray,
    folds: np.ndarray,
    zeros: Callable[..., np.ndarray] = np.zeros,
) -> np.ndarray:
    """`zeros` may be the cache's, which keeps a large result on disk."""
    classes = len(next(iter(models.values())).bias)
    probabilities = zeros((len(rows), classes), np.float32)
    for fold, model in models.items():
        held = np.flatnonzero(folds == fold)
        for block in blocks(len(held)):
            probabilities[held[block]] = model(features[rows[held[block]]])
    return probabilities


def out_of_fold(
    features: np.ndarray, labels: np.ndarray, classes: int, folds: np.ndarray, fitter: Fitter = fit
) -> np.ndarray:
    rows = np.arange(len(labels))
    models = fold_models(features, rows, labels, classes, folds, fitter)
    return predict_folds(models, features, rows, folds)
