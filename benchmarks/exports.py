"""True and faulty ONNX exports of really fine-tuned models. DATA is a folder of class folders."""

from pathlib import Path

import timm
import torch
from onnxruntime import quantization
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

import auditor
from benchmarks import shifted
from benchmarks.common import parser, print_table

CHECK, SIZE = "deployment/export-parity", shifted.SIZE
SERVING = {
    "True export": shifted.EVALUATE,
    "BGR": T.Compose([shifted.EVALUATE, lambda image: image.flip(0)]),
    "Centre crop instead of squashing": T.Compose(
        [T.Resize(SIZE * 8 // 7), T.CenterCrop(SIZE), *shifted.NORMALIZE]
    ),
    "Nearest-neighbour resize": T.Compose(
        [T.Resize((SIZE, SIZE), T.InterpolationMode.NEAREST), *shifted.NORMALIZE]
    ),
}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, images):
        self.batches = ({"images": image[None].numpy()} for image in images)

    def get_next(self):
        return next(self.batches, None)


def variants(data, architecture, checkpoint):
    """Each one's name, file and serving transform."""
    train, file = ImageFolder(data / "train", shifted.EVALUATE), checkpoint.with_suffix(".onnx")
    model = timm.create_model(
        architecture, num_classes=len(train.classes), checkpoint_path=checkpoint
    )
    torch.onnx.export(
        model.eval(),
        (train[0][0][None],),
        file,
        input_names=["images"],
        external_data=False,
        verbose=False,
    )
    yield from ((name, file, transform) for name, transform in SERVING.items())
    images = [train[n][0] for n in range(0, len(train), len(train) // 30)]
    for name, scale in (
        ("int8, calibrated on its inputs", 1),
        ("int8, calibrated on pixels up to 255", 58),
    ):
        small = file.with_stem(f"{file.stem}-{scale}")
        quantization.quantize_static(
            file, small, Calibration(scale * x for x in images), per_channel=True
        )
        yield name, small, shifted.EVALUATE


def main():
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path)
    given, rows = arguments.parse_args(), []
    name = given.data.name
    data = shifted.split(given.data, given.work / name, {f"{name}/train": 0.7, f"{name}/val": 0.3})
    for architecture in shifted.ARCHITECTURES[:2]:
        checkpoint = shifted.fine_tune(data, architecture, given.work / f"{name}-{architecture}.pt")
        for variant, file, serving in variants(data, architecture, checkpoint):
            options = {"transform": shifted.EVALUATE, "export": file, "export_transform": serving}
            result = auditor.audit(data, checkpoint=checkpoint, select=CHECK, **options)[CHECK]
            scores = (
                f"{result.metrics[key]:.1%}" for key in ("agreement", "model_accuracy", "accuracy")
            )
            rows.append([architecture, variant, result.status, *scores])
    print_table(["Model", "Export", "Status", "Same answer", "Model's accuracy", "Export's"], rows)


if __name__ == "__main__":
    main()
