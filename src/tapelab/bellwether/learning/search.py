"""The TPE search for the network with the lowest validation log loss."""

import multiprocessing
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import polars as pl
import torch

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import Architecture, Fit
from tapelab.bellwether.learning.fitting import sharded
from tapelab.bellwether.learning.model_file import Card, read_card
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.trials import Plan, Worker, work
from tapelab.schemas.bellwether_learning import Layers, Trials


class Found(NamedTuple):
    model: bytes
    paper_model: bytes
    architecture: Architecture
    fit: Fit
    trials: pl.DataFrame
    layers: pl.DataFrame


class Outcome(NamedTuple):
    number: int
    state: str
    architecture: Architecture
    fit: Fit


def search(
    windows: Mapping[str, pl.DataFrame], spans: pl.DataFrame, settings: SearchSettings, seed: int, workspace: Path
) -> Found:
    """Start or join the search in `workspace`, and see it to its end."""
    with sharded(windows, spans, settings, workspace) as sample:
        plan = Plan(workspace, sample, settings, seed)
        if settings.workers == 1:
            work(plan)
        else:
            _work_in_processes(plan)
    with closing(Worker(plan)) as worker:
        outcomes = [
            Outcome(
                trial.number,
                trial.state.name.lower(),
                read_card(worker.ledger.model(trial.number)).architecture,
                Fit(**trial.user_attrs["fit"]),
            )
            for trial in worker.study.trials
        ]
        winner = min(
            (one for one in outcomes if one.state == "complete" and one.architecture.family in settings.families),
            key=lambda one: one.fit.validation_loss,
        )
        model, paper_model = worker.ledger.model(winner.number), worker.ledger.model(0)
    return Found(
        model=model,
        paper_model=paper_model,
        architecture=winner.architecture,
        fit=winner.fit,
        trials=_history(outcomes, winner),
        layers=_layers({"winner": read_card(model), "paper": read_card(paper_model)}),
    )


def _work_in_processes(plan: Plan) -> None:
    """The workers divide the cores, and take the GPUs in turn."""
    workers, gpus = plan.settings.workers, max(torch.cuda.device_count(), 1)
    threads = max(torch.get_num_threads() // workers, 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), torch.set_num_threads, (threads,)) as pool:
        list(pool.map(work, [plan] * workers, [(worker % gpus,) for worker in range(workers)]))


def _history(outcomes: list[Outcome], winner: Outcome) -> pl.DataFrame:
    return Trials.build(
        [
            {"number": one.number, "state": one.state, "winner": one is winner}
            | {"layers": one.architecture.describe()}
            | asdict(one.architecture)
            | asdict(one.fit)
            for one in outcomes
        ]
    )


def _layers(cards: dict[str, Card]) -> pl.DataFrame:
    with hardware.repeatable():
        networks = {name: card.build(seed=0) for name, card in cards.items()}
    return Layers.build(
        [
            layer._asdict() | {"network": name, "layer": layer.name, "output": " × ".join(map(str, layer.output))}
            for name, network in networks.items()
            for layer in network.layers()
        ]
    )
