"""The quick preset on real BAC, testing from 2013-10-10, over five seeds. TAPELAB_REAL_DATA names the data."""

import argparse
import logging
import os
import statistics
import tempfile
from datetime import date
from pathlib import Path

from tapelab.bellwether.params import Params
from tapelab.flows.bellwether import study

SHOWN = ("accuracy", "paper_network_accuracy", "bounce_accuracy", "logistic_accuracy")
TARGET = 0.76


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    bac = Path(os.environ["TAPELAB_REAL_DATA"], "equities/lean/bac")
    inputs = {"trades": bac / "*_trade.zip", "quotes": bac / "*_quote.zip", "test_from": date(2013, 10, 10)}
    accuracies = []
    logging.disable(logging.INFO)
    print("| seed |", " | ".join(SHOWN), "| verdict |")
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            summary = study.fn(Params(**inputs, seed=seed, out=Path(folder, str(seed)), store=f"{folder}/store"))
            accuracies.append(summary.metrics["accuracy"])
            cells = [seed, *(f"{summary.metrics[name]:.1%}" for name in SHOWN), summary.verdict]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    median = statistics.median(accuracies)
    print(f"Median accuracy: {median:.1%} (target {TARGET:.0%}{', missed' * (median < TARGET)})")


if __name__ == "__main__":
    main()
