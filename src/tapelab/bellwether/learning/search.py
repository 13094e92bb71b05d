"""The TPE search for the network with the lowest validation log loss."""

import multiprocessing
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, fields
from pathlib import Path
from typing import NamedTuple

import optuna
import polars as pl
import torch
from optuna.trial import FrozenTrial, TrialState

from tapelab.bellwether.learning import hardware
from tapelab.bellwether.learning.architecture import Architecture, Family, Fit
from tapelab.bellwether.learning.fitting import sharded
from tapelab.bellwether.learning.model_file import NetworkCard, read_card
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.space import number_of, suggest
from tapelab.bellwether.learning.trial_storage import TrialStorage, open_storage
from tapelab.bellwether.learning.trials import SearchJob, latest_attempts, run_worker
from tapelab.errors import InputError
from tapelab.schemas.bellwether_learning import Layers, Trials
from tapelab.schemas.table import DataFrame

STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


class SearchResult(NamedTuple):
    model: bytes
    paper_model: bytes
    architecture: Architecture
    fit: Fit
    trials: DataFrame[Trials]
    layers: DataFrame[Layers]


class NoUsableTrialError(InputError):
    """The paper's network has failed, or every network that could have won."""


def search(
    windows: Mapping[str, pl.DataFrame], spans: pl.DataFrame, settings: SearchSettings, seed: int, workspace: Path
) -> SearchResult:
    """Start or join the search in `workspace`, and see it to its end."""
    workers = settings.workers or min(max(torch.cuda.device_count(), 1), settings.trials)
    with sharded(windows, spans, settings, workspace) as sample:
        job = SearchJob(workspace, sample, settings, seed, workers)
        with open_storage(workspace, job.study_name) as storage:
            try:
                with storage.in_use():
                    _run_workers(job)
                    result = _result(storage, settings)
            except NoUsableTrialError:
                storage.delete_if_unused(job.study_name)  # so that a rerun, on a freer GPU perhaps, starts afresh
                raise
            if storage.in_postgresql:  # a workspace is freed with the rest of the store
                storage.delete_abandoned()
                storage.delete_if_unused(job.study_name)
    return result


def _run_workers(job: SearchJob) -> None:
    """Several workers are processes, which divide the cores and take the GPUs in turn."""
    if job.workers == 1:
        run_worker(job)
        return
    gpus, threads = max(torch.cuda.device_count(), 1), max(torch.get_num_threads() // job.workers, 1)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(job.workers, context, torch.set_num_threads, (threads,)) as pool:
        list(pool.map(run_worker, [job] * job.workers, [worker % gpus for worker in range(job.workers)]))


def _result(storage: TrialStorage, settings: SearchSettings) -> SearchResult:
    def model_of(trial: FrozenTrial) -> bytes:
        with storage.artifacts.open_reader(trial.user_attrs["model"]) as file:
            return file.read()

    trials = latest_attempts(optuna.load_study(study_name=storage.study_name, storage=storage.trials))
    winner = _winner(trials, settings.families)
    model, paper_model = model_of(winner), model_of(trials[0])
    card = read_card(model, settings.network)
    return SearchResult(
        model=model,
        paper_model=paper_model,
        architecture=card.architecture,
        fit=Fit(**winner.user_attrs["fit"]),
        trials=_history(trials, winner, settings.families),
        layers=_layers({"winner": card, "paper": read_card(paper_model)}),
    )


def _winner(trials: list[FrozenTrial], families: tuple[Family, ...]) -> FrozenTrial:
    errors = [trial.user_attrs["error"] for trial in trials if trial.state == TrialState.FAIL]
    if trials[0].state == TrialState.FAIL:
        raise NoUsableTrialError(f"the paper's network, which every result is compared with, failed: {errors[0]}")
    complete = (trial for trial in trials if trial.state == TrialState.COMPLETE)
    candidates = [trial for trial in complete if suggest(trial, families).family in families]
    if not candidates:
        raise NoUsableTrialError(f"no trial of the search gave a network that may win; the first error was {errors[0]}")
    return min(candidates, key=lambda trial: trial.values[0])


def _history(trials: list[FrozenTrial], winner: FrozenTrial, families: tuple[Family, ...]) -> DataFrame[Trials]:
    rows, no_fit = [], dict.fromkeys(field.name for field in fields(Fit))
    for trial in trials:
        architecture = suggest(trial, families)
        rows.append(
            {"number": number_of(trial), "state": STATES[trial.state], "winner": trial is winner}
            | {"layers": architecture.describe()}
            | asdict(architecture)
            | (no_fit if trial.state == TrialState.FAIL else trial.user_attrs["fit"])
        )
    return Trials.build(rows)


def _layers(cards: dict[str, NetworkCard]) -> DataFrame[Layers]:
    with hardware.repeatable():
        networks = {name: card.build(seed=0) for name, card in cards.items()}
    return Layers.build(
        [
            layer._asdict() | {"network": name, "layer": layer.name, "output": " × ".join(map(str, layer.output))}
            for name, network in networks.items()
            for layer in network.layers()
        ]
    )
