from auditor import wording
from auditor.checks.galleries import gallery
from auditor.compute.stats import sign_test
from auditor.evidence.deployment.corruptions import CORRUPTIONS, STRENGTHS
from auditor.evidence.deployment.model_or_probe import ModelOrProbe
from auditor.evidence.deployment.robustness import Robustness, Trial
from auditor.exhibits import Bars, Exhibit, Strip, Table, Tile
from auditor.results import Finding, Outcome, Share, Status

P_VALUE = 0.07  # Of the sign test. Four images that turn wrong, and none right, are enough.
SHOWN = 4  # Corruptions that get example images and an augmentation.
# What a server with each preprocessing error does, by the name of its trial.
SERVING_ERRORS = {
    "BGR channels": "passes BGR instead of RGB",
    "no normalization": "skips normalization",
    "another resize": "resizes images differently",
}


def check(robustness: Robustness, model_or_probe: ModelOrProbe, *, drop: Share = 0.15) -> Outcome:
    """How much accuracy is lost to blur, JPEG, low light, rotation or preprocessing errors?

    Why it matters: production images are rarely as clean as a dataset, and serving code is often
    written separately from training code.

    How it is measured: accuracy on 50 held-out images (500 on a GPU) under eight corruptions at
    three strengths, and under three preprocessing errors: BGR channel order, no normalization and a
    different resize. A mild corruption warns if it lowers accuracy by at least `drop`, beyond
    chance; a stronger one is noted. Without a trained model, a linear probe is tested instead, on
    20 images at the strongest level, and can only give a note.

    When it is wrong: a corruption that your cameras cannot produce does not matter. The probe's
    embedder is more robust than most fine-tuned models.

    How to fix it: train with the augmentation that the finding prints.
    """
    clean = float(robustness.clean.mean())

    def lost(trial: Trial) -> float:
        return clean - float(trial.right.mean())

    def is_harmful(trial: Trial) -> bool:
        return lost(trial) >= drop and sign_test(robustness.clean, trial.right) <= P_VALUE

    ranked = sorted(robustness.trials, key=lost, reverse=True)
    harmful = list(filter(is_harmful, ranked))
    # Of each corruption, the mildest level that is harmful.
    by_level = sorted((t for t in harmful if t.strength), key=lambda t: STRENGTHS.index(t.strength))
    mildest = [t for t in by_level if t is next(u for u in by_level if u.name == t.name)]
    exhibits, findings = _overview(robustness, ranked), []
    falls = f"accuracy of {model_or_probe.name} falls from {wording.percent(clean)}"
    risk = (
        f"No tested corruption clearly lowers the accuracy of {model_or_probe.name} by "
        f"{100 * drop:.0f} points or more."
    )
    if mildest:
        risk = (
            f"With {_title(mildest[0])}, the {falls} to {_accuracy(mildest[0])} on a sample of "
            f"{len(robustness.clean)}."
        )
        results = wording.listing((f"to {_accuracy(t)} with {_title(t)}" for t in mildest), 3)
        augmentations = {corruption.name: corruption.augmentation for corruption in CORRUPTIONS}
        code = ["from torchvision.transforms import v2", "", "augmentations = ["]
        code += [*(f"    {augmentations[t.name]}," for t in mildest[:SHOWN]), "]"]
        strips = [
            Strip([Tile(*one) for one in t.broken], f"With {_title(t)}") for t in mildest[:SHOWN]
        ]
        is_fragile = mildest[0].strength == STRENGTHS[0] and not model_or_probe.is_probe
        findings.append(
            Finding(
                Status.WARNED if is_fragile else Status.NOTED,
                "fragile",
                f"On {len(robustness.clean)} images, the {falls} {results}.",
                "If production images can look like this, add these augmentations to your training "
                "transform.",
                "\n".join(code),
                exhibits=[gallery("Correct when clean, wrong when corrupted", strips), *exhibits],
            )
        )
    if errors := [trial for trial in harmful if not trial.strength]:
        risk += f" {_serving_sentence(errors, clean)}"
    metrics = {"accuracy": clean} | {f"drop:{_title(trial)}": lost(trial) for trial in ranked}
    metrics["of_probe"] = int(model_or_probe.is_probe)
    # Nobody ships the probe, so its weaknesses stay off the first screen.
    shown = "" if model_or_probe.is_probe else risk
    return Outcome(risk, metrics, findings, [] if findings else exhibits, risk=shown)


def _title(trial: Trial) -> str:
    return f"{trial.strength} {trial.name}".strip()


def _accuracy(trial: Trial) -> str:
    return wording.percent(trial.right.mean())


def _serving_sentence(errors: list[Trial], clean: float) -> str:
    worst, *others = errors
    clauses = [
        f"If your server {SERVING_ERRORS[worst.name]}, accuracy falls from "
        f"{wording.percent(clean)} to {_accuracy(worst)}",
        *(f"if it {SERVING_ERRORS[trial.name]}, to {_accuracy(trial)}" for trial in others),
    ]
    return "; ".join(clauses) + "."


def _overview(robustness: Robustness, ranked: list[Trial]) -> list[Exhibit]:
    clean = float(robustness.clean.mean())
    accuracy = {(trial.name, trial.strength): float(trial.right.mean()) for trial in ranked}
    names = list(dict.fromkeys(trial.name for trial in ranked))
    worst = [min(value for (own, _), value in accuracy.items() if own == name) for name in names]
    title = "Accuracy at the worst strength tested"
    exhibits: list[Exhibit] = [
        Bars(title, ["clean", *names], {"accuracy": [clean, *worst]}, percent=True)
    ]
    graded = [name for name in names if (name, STRENGTHS[0]) in accuracy]
    if graded:
        lines = [
            [name, *(wording.percent(accuracy[name, s]) for s in STRENGTHS)] for name in graded
        ]
        exhibits.append(Table("Accuracy by corruption strength", ("Corruption", *STRENGTHS), lines))
    return exhibits
