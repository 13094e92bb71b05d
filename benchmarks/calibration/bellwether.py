"""bellwether in a simulated world, from the sample to the verdict, with the study's own steps in memory.

It leaves out what cannot change a finding: the other window sizes, the regressions, the diagnostics and the report.
"""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.calibration import bellwether_ideas
from benchmarks.calibration.trial import Trial
from tapelab.bellwether.accuracy import measure_accuracy
from tapelab.bellwether.baselines import write_card
from tapelab.bellwether.impact.trait_tests import compare_impact
from tapelab.bellwether.labels import label_windows
from tapelab.bellwether.networks import search
from tapelab.bellwether.params import Params, Simulation
from tapelab.bellwether.reliance import measure_reliance
from tapelab.bellwether.sample import sample_day
from tapelab.bellwether.scoring import score_trades
from tapelab.bellwether.shuffling import shuffle_traits
from tapelab.bellwether.simulate import simulate_in_memory
from tapelab.bellwether.spans import assign_splits, spans_in
from tapelab.bellwether.verdict import judge_study
from tapelab.bellwether.worlds import WORLDS

WINDOWS = 100  # in each day of the one symbol
DAYS_FAINT, DAYS_OTHERWISE = 40, 30  # a signal that explains a seventh of the variance needs the more
IDEAS = bellwether_ideas.IDEAS


def trial(world: str, seed: int, folder: Path) -> Trial:
    """The measure is the AUC with which the position-free score finds informed trades among all of the test days'."""
    if world in IDEAS:
        return bellwether_ideas.trial(world, seed)
    faint = WORLDS[world].planted and world != Simulation().world
    days = DAYS_FAINT if faint else DAYS_OTHERWISE
    params = Params(trades=[str(folder)], out=folder)  # for its defaults
    size, tapes, labels, informed = params.window_sizes[0], {}, {}, {}
    for name, day in simulate_in_memory(Simulation(world=world, seed=seed, symbols=1, days=days, windows=WINDOWS)):
        tapes[name] = sample_day(day.trades, day.quotes, params.min_trades).tape
        labels[name] = label_windows(tapes[name], [size])
        informed[name] = day.informed
    _, fitting, judged, _ = (by_size[str(size)] for by_size in assign_splits(labels, [size], params.test_from))
    settings = params.search_settings(params.preset)
    model = search(tapes, size, params.label, fitting, settings, params.seed, folder).model
    card = write_card(labels, fitting, size, params.label, quotes=True, etfs=[])

    spans = spans_in(judged, "test").values()
    scored = {span.stock_day: score_trades(tapes[span.stock_day], span, card, model) for span in spans}
    verdict = judge_study(
        measure_accuracy({name: day.calls for name, day in scored.items()}, params.seed).leads,
        measure_reliance(shuffle_traits(tapes, judged, model, params.seed), params.seed),
        compare_impact(tapes, judged, size).tests,
    )
    if not WORLDS[world].planted:
        return Trial(findings=verdict.findings)
    truth = np.concatenate([informed[name][day.influence["trade_id"]] for name, day in scored.items()])
    scores = pl.concat(day.influence["position_free"] for day in scored.values())
    return Trial(findings=verdict.findings, measures={"AUC": roc_auc_score(truth, scores)})
