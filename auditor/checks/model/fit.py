from auditor import words
from auditor.errors import Unavailable
from auditor.evidence.probe import Probe
from auditor.evidence.statistics import wilson
from auditor.evidence.trained import Trained
from auditor.exhibits import Bars
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Status


def check(
    samples: Samples, trained: Trained, probe: Probe, *, bias: float = 0.08, gap: float = 0.1
) -> Outcome:
    """Does the model underfit or overfit, and what should be tried first?

    Why it matters: the remedies are opposite. Bias comes first, since more data or regularization
    cannot help a model that does not fit what it has.

    How it is measured: error on a sample of train against error on val and test. It underfits if
    its training error is surely above a frozen probe's held-out error, and by `bias`. It overfits
    if its held-out error is surely above its training error, and by `gap`; that warns if the probe
    does better, and is otherwise a note.

    When it is wrong: wrong labels raise the training error, and a shifted split widens the gap.

    How to fix it: for bias, train longer, unfreeze or raise the rate; for variance, augment, add
    weight decay, stop earlier or collect more.
    """
    train, held_out = trained.train, trained.held_out
    if train is None:
        raise Unavailable("This needs predictions for both training and held-out images.")
    errors = {"train": 1 - train.accuracy, "held out": 1 - held_out.accuracy}
    reachable = errors["frozen probe, held out"] = 1 - probe.held_out.accuracy
    chart = Bars("Error", list(errors), {"error": list(errors.values())}, percent=True)
    summary = (
        f"The error is {errors['train']:.1%} on train and {errors['held out']:.1%} "
        f"{held_out.where}."
    )
    findings = []
    if errors["train"] >= reachable + bias and 1 - train.interval[1] > reachable:
        message = (
            f"The model underfits: it gets {words.percent(errors['train'])} of its own training "
            "images "
            f"wrong, where a frozen probe gets {words.percent(reachable)} of unseen ones."
        )
        fix = "Mend bias first: train longer, unfreeze more layers, or raise the learning rate."
        cost = max(0.0, errors["held out"] - reachable)
        findings.append(
            Finding(Status.WARNED, "underfit", message, fix, cost=cost, exhibits=[chart])
        )
    elif errors["held out"] >= errors["train"] + gap and held_out.interval[1] < train.interval[0]:
        beaten = 1 - wilson(held_out.right.sum(), len(held_out.rows), 1.645)[1] > reachable
        message = f"The model overfits. {summary} A frozen probe's is {reachable:.1%}."
        fix = "Augment more, add weight decay, stop earlier, or collect more images."
        status, cost = (
            Status.WARNED if beaten else Status.NOTED,
            max(0.0, errors["held out"] - reachable),
        )
        findings.append(Finding(status, "overfit", message, fix, cost=cost, exhibits=[chart]))
    exhibits = [] if findings else [chart]
    if (
        len(splits := set(samples.splits[held_out.rows])) == 1
        and held_out.target is samples.targets[0]
    ):
        message = (
            f"The only held-out split is {splits.pop()}. If it also chose this checkpoint or its "
            "settings, its score is a little high."
        )
        findings.append(
            Finding(Status.NOTED, "chosen-on", message, "Score once on a separate test split.")
        )
    metrics = {"train_error": errors["train"], "held_out_error": errors["held out"]}
    return Outcome(summary, metrics, findings, list(exhibits))
