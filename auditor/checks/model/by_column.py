import numpy as np
import pandas as pd

from auditor.compute.stats import wilson
from auditor.errors import NotApplicable
from auditor.evidence.model.predictions import Trained
from auditor.exhibits import Exhibit, Table
from auditor.results import Outcome


def check(trained: Trained, table_columns: dict[str, np.ndarray]) -> Outcome:
    """How accurate is the model at each site, on each device, or by any other table column?

    Why it matters: whoever ships to several sites or devices answers for each of them.

    How it is measured: the held-out accuracy for each value of the columns that `--score-by` names,
    with 95% confidence intervals. A column of more than 12 different numbers is cut into five
    ranges. The values appear in the report, which is why no column is taken unasked.

    When it is wrong: the lowest of many small groups is low by chance, and values differ in their
    mix of classes. model/weak-slices tests for both.

    How to fix it: collect more training images of the weak values.
    """
    if not table_columns:
        raise NotApplicable("This needs a table column; give --score-by NAME.")
    scored, facts, metrics, exhibits = trained.held_out, {}, dict[str, float](), list[Exhibit]()
    for name, values in table_columns.items():
        tally = pd.Series(scored.right).groupby(values[scored.rows]).agg(["mean", "sum", "size"])
        lines = [
            (str(value), int(size), "{:.0%} ({:.0%} to {:.0%})".format(mean, *wilson(right, size)))
            for value, mean, right, size in tally.sort_values("mean", kind="stable").itertuples()
        ]
        exhibits.append(
            Table(f"By {name}, with 95% confidence intervals", (name, "Images", "Accuracy"), lines)
        )
        facts[f"Worst {name}"] = "{0}, with {2} on {1:,} images".format(*lines[0])
        metrics |= {f"accuracy:{name}={value}": mean for value, mean in tally["mean"].items()}
    summary = " ".join(f"{title}: {text}." for title, text in facts.items())
    return Outcome(summary, metrics, exhibits=exhibits, facts=facts)
