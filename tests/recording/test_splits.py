"""What is learned of the files that each loader serves."""

import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms.functional import to_tensor

from auditor.recording.census import census
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.splits import survey_splits
from fixtures.tables import lay


class Files(Dataset):
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return to_tensor(Image.open(self.paths[index])), index % 2


def held_out(train, val, may_interrupt=True):
    model = nn.Sequential(nn.Flatten(), nn.Linear(48, 2))
    with Recorder() as recorder:
        for images, labels in DataLoader(Files(train), 8):
            nn.functional.cross_entropy(model(images), labels).backward()
        with torch.no_grad():
            for images, _ in DataLoader(Files(val), 8):
                model(images)
    trained = census(recorder.start.first.feed.loader, may_interrupt)
    (found,), *_ = survey_splits(recorder, trained, may_interrupt)
    return found


def test_a_dataset_of_the_users_own_is_traced_only_where_it_may_be_interrupted(tmp_path):
    paths = sorted(lay(tmp_path, [f"test/{n:02}.png" for n in range(24)]).rglob("*.png"))
    found = held_out(paths[:16], paths[14:])
    assert (found.size, found.shared, found.folder) == (10, 2, "")
    assert held_out(paths[:16], paths[14:], may_interrupt=False).shared is None


def test_tiles_of_one_large_file_are_not_one_image(tmp_path):
    slide = lay(tmp_path, ["slide.png"]) / "slide.png"
    found = held_out([slide] * 48, [slide] * 8)
    assert (found.shared, found.copies) == (None, 0)
