from collections import Counter

import numpy as np
from scipy.stats import binomtest

from auditor import wording
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

P_VALUE = 1e-3  # That a sample of labels would show the two classes so unequal by chance.
CODE = """counts = torch.bincount(torch.as_tensor(train_labels))
criterion = torch.nn.CrossEntropyLoss(weight=counts.sum() / (len(counts) * counts))"""


def check(loop: Loop, *, ratio: float = 1.5) -> Outcome:
    """Are the class weights of the loss in the order of the class indices?

    Why it matters: weights that are listed by frequency or by first appearance, as `value_counts`
    and `Counter` give them, land on the wrong classes and make an imbalance worse.

    How it is measured: it warns if one class has `ratio` times fewer training images than another,
    and also `ratio` times less weight, in the loss or in a WeightedRandomSampler. Such a sampler
    fails if it has fewer weights than images.

    When it is wrong: your weights are costs of errors, and not meant to balance the classes.

    How to fix it: compute the weights with `bincount`, which is in the order of the indices.
    """
    weights, train = np.array(loop.habits.class_weights), loop.phases.get("train")
    subject = f"The loss{located(loop.habits.weights_at)}"
    if train and (reach := loop.habits.sampler_reach):
        message = (
            f"The sampler{located(train.where)} has {wording.count(reach[0], 'weight')} for "
            f"{reach[1]:,} images, so training only ever sees the first {reach[0]:,}."
        )
        code = "sample_weights = class_weights[train_labels]"
        return Outcome(
            message,
            findings=[
                Finding(Status.FAILED, "sampler", message, "Give it one weight per image.", code)
            ],
        )
    if train and not len(weights):
        weights, subject = (
            np.array(loop.habits.sampler_weights),
            f"The sampler{located(train.where)}",
        )
    if not len(weights):
        raise NotApplicable("Neither the loss nor the sampler has class weights.")
    sample = [*train.sampled_labels, *map(int, train.labels)] if train and train.shuffles else []
    tally = loop.habits.class_sizes or Counter(sample)
    if not tally:
        raise Unavailable("The sizes of the classes are not known.")
    sizes = np.array([tally.get(k, 0) for k in range(len(weights))])
    # For each pair, by what factor the first is both rarer and lighter.
    with np.errstate(divide="ignore", invalid="ignore"):
        wrong = np.nan_to_num(
            np.minimum(sizes / sizes[:, None], weights / weights[:, None]), posinf=0
        )
    wrong[(sizes == 0) | (weights == 0)] = 0
    rare, common = np.unravel_index(wrong.argmax(), wrong.shape)
    is_sure = (
        loop.habits.class_sizes
        or binomtest(sizes[rare], max(1, sizes[rare] + sizes[common])).pvalue < P_VALUE
    )
    if wrong[rare, common] < ratio or not is_sure:
        unchecked = "" if loop.habits.class_sizes else "the class weights"
        return Outcome("No rarer class has less weight than a commoner one.", unchecked=unchecked)
    message = (
        f"{subject} gives class {rare} a weight of "
        f"{weights[rare]:.2g} and class {common} one of {weights[common]:.2g}, though class "
        f"{common} has {sizes[common] / sizes[rare]:.1f} times as many images. The weights seem "
        "to be inverted, or in another order than the classes."
    )
    return Outcome(
        message,
        findings=[
            Finding(Status.WARNED, "order", message, "List the weights by class index.", CODE)
        ],
    )
