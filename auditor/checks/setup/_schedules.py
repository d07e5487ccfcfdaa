"""Judges how the learning-rate scheduler is built and stepped, for setup/learning-rate."""

from collections.abc import Iterator

from auditor.evidence.setup.habits import RISING
from auditor.evidence.setup.loop import Loop, Schedule, located
from auditor.results import Finding, Status

MAX_EPOCHS = 300  # A longer schedule is taken to count batches.
MOST_THRESHOLD = 0.1
STEEP, SPENT = 0.2, 1e-3  # A factor for each epoch, and one that leaves nothing to learn with.


def can_be_judged(loop: Loop) -> bool:
    """One scheduler, seen for over an epoch, whose intended stepping frequency is known."""
    schedules, train = loop.updates.schedules, loop.phases.get("train")
    if not train or not train.batches or len(schedules) != 1 or loop.epochs < 2:
        return False
    if schedules[0].is_called and not schedules[0].advances:
        return False
    if schedules[0].mode:
        return loop.modes.came_back
    return bool(schedules[0].horizon) or not schedules[0].each_batch or bool(schedules[0].gamma)


def schedule_findings(loop: Loop) -> Iterator[Finding]:
    updates, train = loop.updates, loop.phases.get("train")
    if updates.rebuilt == "scheduler":
        message = (
            f"The scheduler{located(updates.rebuilt_at)} is built anew in each epoch, so it "
            "always starts over."
        )
        yield Finding(Status.WARNED, "rebuilt", message, "Build it once, before the loop.")
    if updates.stray_scheduler:
        message = (
            f"The scheduler{located(updates.stray_scheduler)} belongs to an optimizer that is not "
            "used, so it has no effect."
        )
        yield Finding(Status.WARNED, "stray", message, "Build it after the optimizer that trains.")
    if not train or not train.batches or not can_be_judged(loop):
        return
    (schedule,), per_epoch = updates.schedules, -(-train.batches // updates.accumulation)
    scheduler, horizon = f"{schedule.name}{located(schedule.where)}", schedule.horizon or 0
    built_for_batches = horizon > MAX_EPOCHS or (horizon > per_epoch and horizon % per_epoch == 0)
    if not schedule.advances and len(set(updates.rates)) == 1:
        message = (
            f"{scheduler} is never stepped, so the learning rate stays at {updates.rates[-1]:.2g}."
        )
        fix = "Call `scheduler.step()` in the training loop."
        yield Finding(Status.WARNED, "never-stepped", message, fix, "scheduler.step()")
    elif schedule.mode:
        yield from _plateau(loop, schedule)
    elif (
        schedule.per_batch
        and built_for_batches
        and schedule.advances
        and not schedule.each_batch
        and updates.steps > loop.epochs
    ):
        message = (
            f"{scheduler} was built for {horizon:,} batches but is stepped once per epoch, so the "
            "learning rate never leaves its warm-up."
        )
        code = "optimizer.step()\nscheduler.step()  # Inside the loop over batches."
        fix = "Step the scheduler after every batch."
        yield Finding(Status.FAILED, "per-epoch", message, fix, code)
    elif (
        schedule.each_batch
        and not schedule.per_batch
        and _counts_epochs(schedule, per_epoch, loop.planned_epochs)
    ):
        built = (
            f"was built for {horizon} steps" if horizon else f"has a gamma of {schedule.gamma:g}"
        )
        message = (
            f"{scheduler} {built} but is stepped after each of an epoch's "
            f"{per_epoch:,} batches, so the schedule runs out far too early."
        )
        code = "scheduler.step()  # After the loop over batches."
        fix = "Step the scheduler once per epoch."
        yield Finding(Status.WARNED, "per-batch", message, fix, code)
    elif not schedule.each_batch and schedule.each_epoch:
        yield from _against_plan(loop, schedule, per_epoch)


def _counts_epochs(schedule: Schedule, per_epoch: int, planned: int | None) -> bool:
    if schedule.horizon:
        return schedule.horizon < per_epoch or (
            per_epoch > 2 and schedule.horizon <= (planned or 0) and schedule.horizon != per_epoch
        )
    return bool(schedule.gamma and schedule.gamma**per_epoch < 0.5)


def _plateau(loop: Loop, schedule: Schedule) -> Iterator[Finding]:
    scheduler, watched = f"{schedule.name}{located(schedule.where)}", schedule.watches
    rises, falls = bool(RISING.search(watched)), "loss" in watched.lower()
    if schedule.each_batch:
        message = (
            f"{scheduler} is stepped after each batch, so noise in the loss soon takes the "
            "learning rate to nothing."
        )
        fix = "Step the scheduler once per epoch, with the validation loss."
        yield Finding(Status.WARNED, "per-batch", message, fix, "scheduler.step(val_loss)")
    elif schedule.threshold >= MOST_THRESHOLD:
        message = (
            f"{scheduler} counts only a gain of over {schedule.threshold:.0%} as progress, so it "
            "lowers the learning rate while the model improves."
        )
        yield Finding(Status.WARNED, "plateau-threshold", message, "Leave out `threshold`.")
    elif (
        rises != falls
        and "-" not in watched
        and schedule.mode != (mode := "max" if rises else "min")
    ):
        message = (
            f'{scheduler} has mode "{schedule.mode}" and is stepped with `{watched}`, so it '
            "lowers the learning rate while the model improves."
        )
        code = f'scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, mode="{mode}")'
        yield Finding(Status.WARNED, "plateau-mode", message, f'Give it mode="{mode}".', code)


def _against_plan(loop: Loop, schedule: Schedule, per_epoch: int) -> Iterator[Finding]:
    """For one that is stepped between the epochs."""
    scheduler, planned = f"{schedule.name}{located(schedule.where)}", loop.planned_epochs or 0
    horizon, gamma = schedule.horizon or 1, schedule.gamma
    is_cosine = schedule.name == "CosineAnnealingLR"
    if schedule.each_epoch == 2 and (gamma or is_cosine):
        message = (
            f"{scheduler} is stepped twice in each epoch, so the learning rate falls twice as "
            "fast as it was built to."
        )
        yield Finding(Status.WARNED, "twice", message, "Step it once, after the training phase.")
    elif gamma and gamma > 1:
        message = f"{scheduler} multiplies the learning rate by {gamma:g}, so it grows."
        yield Finding(Status.WARNED, "growing", message, "Give it a `gamma` under 1.")
    elif (
        gamma
        and schedule.name != "MultiStepLR"
        and planned > 2
        and ((horizon == 1 and gamma <= STEEP) or gamma ** (planned // 3 // horizon) <= SPENT)
    ):
        every = "every epoch" if horizon == 1 else f"every {horizon} epochs"
        message = (
            f"{scheduler} multiplies the learning rate by {gamma:g} {every}, so the model learns "
            f"almost nothing in most of its {planned} epochs."
        )
        yield Finding(
            Status.WARNED, "too-steep", message, "Decay it less often, or use a cosine schedule."
        )
    elif is_cosine and per_epoch > 2 and horizon == planned * per_epoch:
        message = (
            f"{scheduler} was built for {horizon:,} batches but is stepped once per epoch, so the "
            "learning rate hardly falls."
        )
        yield Finding(Status.WARNED, "per-epoch", message, "Step it after every batch.")
    elif is_cosine and 2 * horizon <= planned:
        message = (
            f"{scheduler} reaches its minimum after {horizon} of {planned} epochs, and then "
            "raises the learning rate again."
        )
        yield Finding(Status.WARNED, "rises-again", message, f"Give it T_max={planned}.")
    elif schedule.name == "StepLR" and 1 < planned <= horizon:
        message = (
            f"{scheduler} first lowers the learning rate after {horizon} epochs, and there are "
            f"only {planned}."
        )
        yield Finding(Status.NOTED, "never-reached", message, "Give it a smaller `step_size`.")
