"""Separates a probe's doubt from the labels' errors.

The true class is drawn from the probe's probabilities at some temperature, and the given label
from the true class by a matrix of flips. Both are fitted by expectation-maximisation.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

ROUNDS = 12
PRIOR_IMAGES = 20.0  # How strongly each class's flips are drawn toward the set's overall rate.


def true_class_posterior(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row, the probability of each true class, given the image and its label."""
    logs, classes = np.log(np.maximum(probabilities, 1e-9)), probabilities.shape[1]
    flips = _even_flips(0.05, classes)
    for _ in range(ROUNDS):
        likelihood = flips[:, labels].T.astype(np.float32)
        joint = softmax(_sharpness(logs, likelihood) * logs, axis=1) * likelihood
        posterior = joint / np.maximum(joint.sum(1, keepdims=True), 1e-30)
        counts = np.zeros((classes, classes))
        np.add.at(counts.T, labels, posterior)
        rate = np.clip(1 - np.trace(counts) / len(labels), 0.02, 0.9)
        counts += PRIOR_IMAGES * _even_flips(rate, classes)
        flips = counts / counts.sum(1, keepdims=True)
    return np.asarray(posterior)


def _even_flips(rate: float, classes: int) -> np.ndarray:
    return np.where(np.eye(classes, dtype=bool), 1 - rate, rate / (classes - 1))


def _sharpness(logs: np.ndarray, likelihood: np.ndarray) -> float:
    step = -(-logs.size // 200_000)
    logs, likelihood = logs[::step], likelihood[::step]

    def surprise(sharpness: float) -> float:
        return float(
            -np.log((softmax(sharpness * logs, axis=1) * likelihood).sum(1) + 1e-30).mean()
        )

    return float(minimize_scalar(surprise, bounds=(0.2, 5), options={"xatol": 0.02}).x)
