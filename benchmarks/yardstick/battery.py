"""Public labelled tables, scored beside what other tools reach on the very same tables.

MIXTURA_DATA/battery has the groups `real`, `shapes` and `rare`, and the tools' figures in
`peers.csv`. A mode is `auto` (k unknown), `given` (the true k) or `heldout` (fit 70% of the rows
and take the mean log-density of the rest).
"""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.timing import print_header, print_row
from benchmarks.yardstick.trial import Trial, best_f1, cpu_limit, data_path, read_table

MODES = {"real": ("auto", "given", "heldout"), "shapes": ("auto", "given"), "rare": ("auto",)}
# No setting is ever tuned on these, so they show whether a gain carries over to new tables.
RESERVED = {
    "real": "ais bankruptcy fish flea hemophilia iris pbmc700 yeast",
    "shapes": "d31 r15 s1 wingnut x1 x2 x3 z2",
    "rare": "annthyroid cardio pbmc_cd34 wbc wine",
}
_SMALL = 600  # rows
_KEY = ["group", "name", "mode"]
_FIGURES = ["ari", "best_f1", "auc", "mean_log_density", "groups", "cpu_s"]
_SUMMARIES = [
    ("real, k unknown: ARI", "real", "auto", "ari", np.inf),
    ("real, k given: ARI", "real", "given", "ari", np.inf),
    (f"real under {_SMALL} rows, k unknown: ARI", "real", "auto", "ari", _SMALL),
    (f"real under {_SMALL} rows, k given: ARI", "real", "given", "ari", _SMALL),
    ("shapes, k unknown: ARI", "shapes", "auto", "ari", np.inf),
    ("shapes, k given: ARI", "shapes", "given", "ari", np.inf),
    ("rare: F1 of the best cluster", "rare", "auto", "best_f1", np.inf),
    ("rare: AUC of the outlier score", "rare", "auto", "auc", np.inf),
]


def tables(group, reserved):
    """The names of a group's tables that are reserved, or of those that are not."""
    paths = sorted(data_path("battery/peers").with_name(group).glob("*.csv"))
    return [path.stem for path in paths if (path.stem in RESERVED[group].split()) == reserved]


def measure(trial, group, mode, X, labels):
    """One fit's figures, under the names that `peers.csv` gives them."""
    if mode == "heldout":
        fitted, rest = np.split(np.random.default_rng(0).permutation(len(X)), [int(0.7 * len(X))])
        return {"mean_log_density": trial.fit(X[fitted]).score_samples(X[rest]).mean()}
    began = time.process_time()
    model = trial.fit(X, len(np.unique(labels)) if mode == "given" else "auto")
    seconds, found = time.process_time() - began, trial.labels(model, X)
    figures = {"ari": adjusted_rand_score(labels, found), "groups": len(np.unique(found))}
    if group == "rare":
        figures["best_f1"] = best_f1(found, labels == 1)
        figures["auc"] = roc_auc_score(labels == 1, trial.outlier_scores(model, X))
    return {**figures, "cpu_s": seconds}


def score(estimator, group, name, modes, limit):
    """A table's records. A fit that fails or runs out of time scores what guessing would."""
    X, labels = read_table(f"battery/{group}/{name}")
    for mode in (mode for mode in MODES[group] if mode in modes):
        try:
            with warnings.catch_warnings(action="ignore"), cpu_limit(limit):
                figures = measure(Trial(0, estimator), group, mode, X, labels)
        except Exception as error:
            figures = {"ari": 0.0, "best_f1": 0.0, "auc": 0.5, "mean_log_density": -np.inf}
            figures["failure"] = f"{type(error).__name__}: {error}"
        yield {"group": group, "name": name, "mode": mode, "rows": len(X), **figures}


def report(estimator, chosen, modes, limit):
    """Print a line for each fit of the `chosen` (group, name) pairs, and then the averages."""
    peers = pd.read_csv(data_path("battery/peers")).set_index(["tool", *_KEY]).sort_index()
    print_header("Table", "Mode", "Clusters", "CPU s", "mixtura (mclust, scikit-learn)")
    records = []
    for group, name in chosen:
        for record in score(estimator, group, name, modes, limit):
            records.append(record)
            _print_fit(record, peers)
    if records:
        print()
        _print_averages(pd.DataFrame(records).set_index(_KEY), peers)


def _print_fit(record, peers):
    key = tuple(record[name] for name in _KEY)
    names = ["best_f1", "auc"] if record["group"] == "rare" else ["ari"]
    names = ["mean_log_density"] if record["mode"] == "heldout" else names
    figures = "; ".join(
        f"{name} {record[name]:.3f} ({peers[name]['mclust', *key]:.3f}, "
        f"{peers[name]['sklearn', *key]:.3f})"
        for name in names
    )
    seconds = f"{record['cpu_s']:.2f}" if "cpu_s" in record else ""
    found = record.get("groups", "")
    print_row("/".join(key[:2]), key[2], found, seconds, record.get("failure", figures))


def _print_averages(ours, peers):
    tools = {tool: peers.loc[tool].reindex(ours.index) for tool in ("mclust", "sklearn", "iforest")}
    ours = ours.reindex(columns=["rows", *_FIGURES])
    groups, modes = (ours.index.get_level_values(level) for level in ("group", "mode"))
    print_header("Figure", "Tables", "mixtura", "mclust", "scikit-learn", "IsolationForest")
    for title, group, mode, figure, most_rows in _SUMMARIES:
        chosen = (groups == group) & (modes == mode) & (ours["rows"] < most_rows)
        if chosen.any():
            means = [table[figure][chosen].mean() for table in (ours, *tools.values())]
            print_row(title, chosen.sum(), *("" if np.isnan(m) else f"{m:.3f}" for m in means))
    if (held_out := modes == "heldout").any():
        mclust = tools["mclust"]["mean_log_density"][held_out].dropna()
        ahead = [
            (table["mean_log_density"][mclust.index] > mclust).sum()
            for table in (ours, tools["sklearn"])
        ]
        title = "real, held-out log-density: tables ahead of mclust"
        print_row(title, len(mclust), ahead[0], "", ahead[1], "")
