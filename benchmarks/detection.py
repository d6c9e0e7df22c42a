"""`python -m benchmarks.detection FOLDER` compares detectors on labelled CSV files.

Each file is one stream. Its `label` column is empty through the history, and 0 or 1 after it. It
may have a `time` column, in seconds since the epoch, and its other numeric columns are the
features. Files are grouped by their names up to the first dash.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from river import anomaly, preprocessing
from sklearn.decomposition import IncrementalPCA
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, recall_score
from sklearn.preprocessing import StandardScaler

from streampca import Monitor

RATE = 0.01  # the false alarms that every detector is asked for
BATCH = 250  # rows between IncrementalPCA's updates
EARLY, LATE = 10, 3  # rows before and after a labelled stretch in which a page still counts for it


def over_history(scores, history):
    """Peers have no limit of their own, so each gets the quantile of its later history."""
    return scores, scores > np.quantile(scores[history // 4 : history], 1 - RATE)


def half_space_trees(rows, history):
    detector, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in rows.tolist():
        event = dict(enumerate(row))
        scores.append(detector.score_one(event))
        detector.learn_one(event)
    return over_history(np.array(scores), history)


def incremental_pca(rows, history):
    """The residual after the components that explain 90%, as the Monitor's T² and SPE use."""
    scaler, pca, scores = StandardScaler(), IncrementalPCA(), np.zeros(len(rows))
    for start in range(0, len(rows), BATCH):
        batch = rows[start : start + BATCH]
        if start:
            kept = pca.components_[: pca.explained_variance_ratio_.cumsum().searchsorted(0.9) + 1]
            centred = scaler.transform(batch) - pca.mean_
            scores[start : start + BATCH] = ((centred - centred @ kept.T @ kept) ** 2).sum(axis=1)
        pca.partial_fit(scaler.partial_fit(batch).transform(batch))
    return over_history(scores, history)


def isolation_forest(rows, history):
    forest = IsolationForest(random_state=0).fit(rows[:history])
    return over_history(-forest.score_samples(rows), history)


PEERS = {
    "river `HalfSpaceTrees`": half_space_trees,
    "scikit-learn `IncrementalPCA`": incremental_pca,
    "scikit-learn `IsolationForest`": isolation_forest,
}


def read(path):
    """A file's rows, their times or None, and the labels of those after the history."""
    table = pd.read_csv(path, low_memory=False)
    history = int(table["label"].isna().sum()) if "label" in table else 0
    if not 2 * BATCH <= history < len(table) or table["label"][history:].isna().any():
        raise SystemExit(f"{path}: `label` must be empty for {2 * BATCH} rows or more, then 0 or 1")
    truth = table.pop("label").to_numpy()[history:] > 0
    times = table.pop("time").to_numpy(float) if "time" in table else None
    return table.select_dtypes("number").dropna(axis=1).to_numpy(float), times, truth


def judge_rows(truth, scores, flags):
    """Average precision, F1, recall and false alarms, over the labelled rows."""
    scores, flags = scores[-len(truth) :], flags[-len(truth) :]
    precision = average_precision_score(truth, scores)
    return precision, f1_score(truth, flags), recall_score(truth, flags), flags[~truth].mean()


def judge_pages(truth, scores):
    """The labelled stretches, those of them in which an incident opened, and all that opened."""
    opened = np.array(
        [change.row for change in scores.incident_changes if change.event == "opened"]
    )
    opened = opened - (len(scores) - len(truth))
    opened = opened[opened >= 0]
    stretches = np.diff(truth, prepend=False, append=False).nonzero()[0].reshape(-1, 2)
    first, last = opened.searchsorted(stretches + np.array([-EARLY, LATE])).T
    return len(stretches), len(set(first[first < last])), len(opened)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    results, pages = defaultdict(list), defaultdict(list)
    for path in sorted(parser.parse_args().folder.glob("*.csv*")):
        group, (rows, times, truth) = path.name.split(".")[0].split("-")[0], read(path)
        scores = Monitor(alarm_rate=RATE).process(rows, t=times)
        pages[group].append(judge_pages(truth, scores))
        found = {"streampca `Monitor`": (scores.score, scores.anomaly)}
        found |= {name: peer(rows, len(rows) - len(truth)) for name, peer in PEERS.items()}
        for name, verdicts in found.items():
            results[group, name].append(judge_rows(truth, *verdicts))

    print("| Set | Detector | Average precision | F1 | Recall | False alarms |")
    print("|---|---|--:|--:|--:|--:|")
    for (group, name), figures in results.items():
        precision, f1, recall, alarms = np.mean(figures, axis=0)
        print(f"| {group} | {name} | {precision:.2f} | {f1:.2f} | {recall:.0%} | {alarms:.1%} |")
    print("\n| Set | Labelled stretches | Caught | Incidents | F1 |")
    print("|---|--:|--:|--:|--:|")
    for group, counts in pages.items():
        stretches, caught, opened = np.sum(counts, axis=0)
        f1 = 2 * caught / max(stretches + opened, 1)
        print(f"| {group} | {stretches} | {caught} | {opened} | {f1:.2f} |")


if __name__ == "__main__":
    main()
