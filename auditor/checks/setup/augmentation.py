from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.exhibits import Exhibit, Gallery, Strip, Tile
from auditor.results import Finding, Outcome, Status

TWO_DATASETS = """from torch.utils.data import Subset
from torchvision.datasets import ImageFolder

train = Subset(ImageFolder(root, train_transform), train_indices)
val = Subset(ImageFolder(root, val_transform), val_indices)"""
CROP_AND_FLIP = """from torchvision import transforms

crop = transforms.RandomResizedCrop(224, scale=(0.5, 1))
augmentations = [crop, transforms.RandomHorizontalFlip()]"""


def check(loop: Loop) -> Outcome:
    """Is the training data augmented, and the validation data not?

    Why it matters: random augmentation makes the validation score change from run to run, so it
    cannot pick the best checkpoint. A common cause is that two Subsets of one dataset share its
    transform, so setting it for one sets it for both.

    How it is measured: a few items of each dataset are read several times, to see whether they
    change. Random augmentation in validation fails. Replacing the transform of a dataset that both
    share warns, as do augmentation of a separate test set, a random transform that is built but
    reaches no training batch, and a flip of characters. Training without augmentation is a note.
    The report shows real batches, with the normalization undone.

    When it is wrong: augmentation inside the training loop, such as mixup, appears in the batches
    shown, but the note still says that the loader does not augment.

    How to fix it: give validation a fixed resize and crop, on a dataset object of its own.
    """
    if not loop.phases:
        raise Unavailable("No DataLoader was seen to feed the model.")
    is_random = {name: one.random for name, one in loop.phases.items() if one.random is not None}
    if not is_random:
        raise Unavailable("This reads the same item twice, which none of the datasets allowed.")
    summary = " ".join(
        f"The {name} transform is {'random' if random else 'fixed'}."
        for name, random in is_random.items()
    )
    unchecked = " and ".join(
        f"{name} augmentation" for name in loop.phases if name not in is_random
    )
    strips = [
        Strip(list(map(Tile, phase.shown)), name.capitalize())
        for name, phase in loop.phases.items()
    ]
    batches: list[Exhibit] = [Gallery("Real batches, as the model receives them", strips)]
    if finding := _finding(loop):
        finding.exhibits = batches
        return Outcome(summary, findings=[finding], unchecked=unchecked)
    return Outcome(summary, exhibits=batches, unchecked=unchecked)


def _finding(loop: Loop) -> Finding | None:
    train, val = loop.phases.get("train"), loop.phases.get("validation")
    for name, held_out in (("validation", val), ("test", loop.phases.get("test"))):
        if held_out and held_out.random and not held_out.is_averaged:
            by = f" by {held_out.augmented_at}" * bool(held_out.augmented_at)
            message = (
                f"The {name} images{located(held_out.where)} are randomly augmented{by}, so their "
                "score is noisy and too low."
            )
            fix = "Give them a fixed transform, on a dataset object of its own."
            status = Status.FAILED if held_out is val else Status.WARNED
            return Finding(status, f"random-{name}", message, fix, TWO_DATASETS)
    if train and train.mirrors_characters:
        message = (
            f"{train.mirrors_characters} mirrors images whose class depends on their direction, so "
            "the model learns from wrong examples."
        )
        return Finding(Status.WARNED, "mirrored", message, "Remove the flip.")
    if not train or train.random is not False:
        return None
    if loop.transform_replaced:
        message = (
            "Train and validation share one dataset object, so replacing its "
            f"transform{located(loop.transform_replaced)} changed both, and training is not "
            "augmented."
        )
        fix = "Create the dataset twice, once with each transform."
        return Finding(Status.WARNED, "shared-transform", message, fix, TWO_DATASETS)
    if lost := loop.lost_augmentation:
        fate = (
            "was applied once, before the training" if loop.augmented_once else "is never applied"
        )
        message = (
            f"Augmentation by {lost} {fate}, so the training images{located(train.where)} are the "
            "same in every epoch."
        )
        message += (
            " Held-out images that were made with it are augmented too." * loop.augmented_once
        )
        fix = "Give it to the dataset that the training loader reads, and split that with Subset."
        return Finding(Status.WARNED, "lost", message, fix, TWO_DATASETS)
    message = "The training loader does not augment its images, so the model may overfit sooner."
    fix = "Try a random crop and a horizontal flip."
    return Finding(Status.NOTED, "none", message, fix, CROP_AND_FLIP)
