"""Choose sonars from the first three quarters of the wall-following log, and score the last.

QROVER_DATA=DIRECTORY python benchmarks/sensors_log.py
"""

import os
import statistics
from pathlib import Path
from time import process_time

import pandas as pd
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.tree import DecisionTreeClassifier

from qrover.selection.offline import select_sensors


def main():
    path = Path(os.environ["QROVER_DATA"]) / "logs" / "sensor_readings_24.csv"
    sonars = [str(number) for number in range(1, 25)]
    log = pd.read_csv(path, names=[*sonars, "action"])
    first, last = log[: len(log) * 3 // 4], log[len(log) * 3 // 4 :]

    def run_forward_selection(count):
        tree = DecisionTreeClassifier(random_state=0)
        selector = SequentialFeatureSelector(tree, n_features_to_select=count)
        return list(selector.fit(first[sonars], first["action"]).get_feature_names_out())

    count = len(select_sensors(first, "action").sensors)  # This also loads the compiled code.
    methods = {
        "no selection": lambda: sonars,
        "predictive": lambda: select_sensors(first, "action").sensors,
        f"scikit-learn's forward selection of {count}": lambda: run_forward_selection(count),
    }
    print("| Method | Sonars | Accuracy | CPU seconds |\n| --- | --- | --- | --- |")
    for name, method in methods.items():
        start = process_time()
        selected = method()
        seconds = process_time() - start
        trees = (DecisionTreeClassifier(random_state=seed) for seed in range(10))
        accuracy = statistics.mean(
            tree.fit(first[selected], first["action"]).score(last[selected], last["action"])
            for tree in trees
        )
        label = "all" if selected == sonars else ", ".join(selected)
        print(f"| {name} | {label} | {accuracy:.2%} | {seconds:.2f} |")


if __name__ == "__main__":
    main()
