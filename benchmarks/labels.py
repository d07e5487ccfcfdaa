"""Label errors on cifar10n, beside cleanlab on ResNet-50 features and on the auditor's own."""

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, precision_score
from sklearn.model_selection import cross_val_predict

import auditor
from auditor.compute.networks.device import Device
from auditor.evidence.images.embeddings import unit
from auditor.evidence.images.encoder import Encoder
from benchmarks.common import evidence, parser, print_table

NOISY = ("aggregate", "random1", "worst")


def ours(root, column, **options):
    report = auditor.audit(root, label_column=column, select="data/label-noise", **options)
    table, rate = report.samples, report["data/label-noise"].metrics["estimated_rate"]
    return table["label_error_probability"].fillna(0), table["flags"] != "", rate


def cleanlab_on(features, names):
    labels = pd.factorize(names, sort=True)[0]
    model = LogisticRegression(max_iter=1000)
    probabilities = cross_val_predict(model, features, labels, method="predict_proba")
    flags = find_label_issues(labels, probabilities, n_jobs=1)
    return 1 - probabilities[np.arange(len(labels)), labels], flags, flags.mean()


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--fine-tune", action="store_true", help="only that, on the aggregate")
    arguments.add_argument("--no-peers", action="store_true")
    given = arguments.parse_args()
    root = given.data / "cifar10n"
    store = evidence(root, label_column="clean")
    truth = pd.read_csv(root / "truth.csv").set_index("image").loc[store.get("samples").paths]
    if given.fine_tune:
        wrong, (score, flags, _) = (
            truth["aggregate"] != truth["clean"],
            ours(root, "aggregate", fine_tune="yes"),
        )
        figures = average_precision_score(wrong, score), f1_score(wrong, flags)
        print("Average precision {:.3f}, F1 {:.3f}".format(*figures))
        return
    methods = {"vision-auditor": lambda column: ours(root, column)}
    if not given.no_peers:
        resnet, (cache, progress) = store.get("backbone"), map(store.get, ("cache", "progress"))
        encoder = Encoder(resnet, resnet.preprocessing, Device("cpu", "float32"), cache)
        theirs = unit(encoder.rows(store.get("scan"), np.arange(len(truth)), "", progress))
        own = evidence(root, label_column="clean", look="close").get("embeddings").vectors
        methods |= {
            "cleanlab on DINOv2 at 168 px": lambda column: cleanlab_on(own, truth[column]),
            "cleanlab on ResNet-50": lambda column: cleanlab_on(theirs, truth[column]),
        }
    rows = []
    for name, method in methods.items():
        figures = []
        for column in NOISY:
            wrong, (score, flags, rate) = truth[column] != truth["clean"], method(column)
            scored = f1_score(wrong, flags), precision_score(wrong, flags)
            figures.append((average_precision_score(wrong, score), *scored, rate))
        cells = [" / ".join(f"{x:.3f}" for x in values) for values in zip(*figures, strict=True)]
        rows.append([name, *cells, f"{method('clean')[1].mean():.1%}"])
    print_table(["", "Average precision", "F1", "Precision", "Rate", "Flagged when clean"], rows)
    print("\nTrue rates:", *(f"{(truth[c] != truth['clean']).mean():.3f}" for c in NOISY))


if __name__ == "__main__":
    main()
