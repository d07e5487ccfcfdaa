"""data/hidden-groups on sets whose groups are known."""

import pandas as pd

from benchmarks.common import evidence, parser, print_table
from benchmarks.corpus import run

OBJECTS = {"label_column": "label"}
SETS = {
    "objects, split by image": ("objects", OBJECTS | {"split_column": "split_by_image"}),
    "objects, split by object": ("objects", OBJECTS | {"split_column": "split_by_object"}),
    "office/webcam": ("office/webcam", {}),
    "flowers": ("flowers", {}),
    "clothing": ("clothing", OBJECTS),
}


def main():
    data, rows = parser(__doc__).parse_args().data, []
    for title, (name, options) in SETS.items():
        store = evidence(data / name, **options)
        paths, true = store.get("samples").paths, ""
        # The column of true objects must not be what finds them.
        store.get("samples").columns.pop("object", None)
        result, found = (
            run(store, "hidden-groups")[0]["hidden-groups"],
            store.get("hidden_groups").found,
        )
        crossing = [one for one in found if len(one.rows)]
        if name == "objects" and crossing:
            objects = (
                pd.read_csv(data / name / "truth.csv")
                .set_index("image")["object"][paths]
                .to_numpy()
            )
            true = f"{(objects[crossing[0].rows] == objects[crossing[0].partners]).mean():.0%}"
        sources = ", ".join(one.name or one.source for one in crossing)
        rows.append([title, result.status, sources, f"{result.metrics['grouped_share']:.0%}", true])
    print_table(["", "Status", "By", "Images flagged", "True pairs"], rows)


if __name__ == "__main__":
    main()
