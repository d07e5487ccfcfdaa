"""Logistic regression on frozen features, and cross-validation that keeps kin together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

FOLDS = 5
WIDTH = 256
MOST_FITTED = 50_000


@dataclass(frozen=True)
class Projection:
    """Centres features and keeps their strongest directions. It never sees a label."""

    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, width: int = WIDTH) -> "Projection":
        some = features[:: -(-len(features) // MOST_FITTED)]
        centred = some - some.mean(0)
        if len(some) < some.shape[1]:
            axes = np.linalg.svd(centred, full_matrices=False)[2][:width].T
        else:
            axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :width]
        return cls(some.mean(0), np.ascontiguousarray(axes))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        reduced = (features - self.centre) @ self.axes
        return reduced / np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 1e-6)


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    bias: np.ndarray
    multilabel: bool

    def __call__(self, features: np.ndarray) -> np.ndarray:
        logits = features @ self.weights + self.bias
        return np.asarray(expit(logits) if self.multilabel else softmax(logits, axis=1))


def fit(features: np.ndarray, labels: np.ndarray, classes: int, strength: float = 10.0) -> Linear:
    """As scikit-learn's LogisticRegression(C=strength), but in one float32 fit for all labels of
    multi-label data, and with a column for classes that these rows lack."""
    step = max(1, -(-len(features) // MOST_FITTED))
    features, labels = np.ascontiguousarray(features[::step], np.float32), labels[::step]
    multilabel, (count, width) = labels.ndim == 2, features.shape
    rows, penalty = np.arange(count), 1 / strength

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.astype(np.float32).reshape(width + 1, classes)
        weights, bias = parameters[:-1], parameters[-1]
        logits = features @ weights + bias
        if multilabel:
            loss, error = (np.logaddexp(0, logits) - logits * labels).sum(), expit(logits) - labels
        else:
            logs = log_softmax(logits, axis=1)
            loss, error = -logs[rows, labels].sum(), np.exp(logs)
            error[rows, labels] -= 1
        # The slight pull on the bias keeps that of an absent class finite.
        loss += penalty / 2 * (weights**2).sum() + 1e-3 / 2 * (bias**2).sum()
        gradient = np.vstack([features.T @ error + penalty * weights, error.sum(0) + 1e-3 * bias])
        return float(loss) / max(count, 1), gradient.ravel().astype(float) / max(count, 1)

    options = {"maxiter": 100, "gtol": 1e-5, "ftol": 1e-5}
    start = np.zeros((width + 1) * classes)
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    parameters = best.astype(np.float32).reshape(width + 1, classes)
    return Linear(parameters[:-1], parameters[-1], multilabel)


def decide(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    return probabilities > 0.5 if multilabel else probabilities.argmax(1)


def hits(predicted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Per row; a multi-label row is right when all of its labels are."""
    return np.asarray((predicted == labels).all(1) if predicted.ndim == 2 else predicted == labels)


def deal_folds(labels: np.ndarray, groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A fold for each row: groups stay whole, and each class is spread evenly.

    `order` is a random rank per row that follows from content, so that names do not matter.
    """
    if labels.ndim == 2:  # Spread by each row's rarest label.
        labels = np.argmax(labels / np.maximum(labels.sum(0), 1), axis=1)
    by_order = np.argsort(order, kind="stable")
    _, first, group, sizes = np.unique(
        groups[by_order], return_index=True, return_inverse=True, return_counts=True
    )
    load, total = np.zeros((labels.max() + 1, FOLDS)), np.zeros(FOLDS)
    fold_of = np.zeros(len(sizes), int)
    for index in np.lexsort((first, -sizes)):
        label = labels[by_order[first[index]]]
        fold_of[index] = fold = np.argmin(load[label] + total / (len(labels) + 1))
        load[label, fold] += sizes[index]
        total[fold] += sizes[index]
    folds = np.zeros(len(labels), int)
    folds[by_order] = fold_of[group]
    return folds


def out_of_fold(
    features: np.ndarray,
    labels: np.ndarray,
    classes: int,
    folds: np.ndarray,
    fitter: Callable[[np.ndarray, np.ndarray, int], Linear] = fit,
) -> np.ndarray:
    probabilities = np.zeros((len(labels), classes), np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        probabilities[held] = fitter(features[~held], labels[~held], classes)(features[held])
    return probabilities
