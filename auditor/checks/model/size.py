from auditor.checks.footprints import described
from auditor.evidence.model.footprint import Footprint
from auditor.results import Outcome


def check(footprint: Footprint) -> Outcome:
    """How large is the model, and how long does it take for one image?

    Why it matters: a model that is a point better may be too large or too slow for its device.

    How it is measured: the median time of up to eleven single images, after one to warm up, without
    decoding and preprocessing. The size is that of the checkpoint's files, with whatever else they
    hold, such as an optimizer.

    When it is wrong: your server has other hardware and other load.

    How to fix it: export or quantize the model, and compare the result with `--export`.
    """
    sizes = {"parameters": footprint.parameters, "file_bytes": footprint.file_bytes}
    metrics: dict[str, float] = {name: size for name, size in sizes.items() if size}
    metrics["latency_ms"] = 1000 * footprint.seconds
    text = described(footprint)
    return Outcome(f"The model: {text}.", metrics, facts={"Size and speed": text})
