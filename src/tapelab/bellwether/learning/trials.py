"""One Optuna study, which any number of workers may join, leave or be killed in.

A worker holds a lock on the trial that it runs. So a running trial that is not locked is an orphan, and the next
worker goes on with it from its checkpoint.
"""

import hashlib
import logging
import shutil
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import optuna
from optuna.trial import TrialState

from tapelab.bellwether.learning.architecture import PAPER, PER_TRADE, WEIGHTED_FLOW, Architecture
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.ledger import Ledger
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import Sample
from tapelab.bellwether.learning.space import RepeatableTpe, derived_seed, enqueue, suggest
from tapelab.bellwether.learning.training import train_network
from tapelab.progress import log

FIRST_PRUNED_EPOCH = 2  # counted from 0


@dataclass(frozen=True)
class Plan:
    """All that a process needs to join a search."""

    folder: Path
    sample: Sample
    settings: SearchSettings
    seed: int

    @property
    def name(self) -> str:
        """The same on every machine. A workspace's parent is named by its step's key."""
        facts = (self.folder.parent.name, self.sample.scaling, self.sample.validation.windows, self.settings, self.seed)
        return f"bellwether-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}"

    @property
    def starters(self) -> list[Architecture]:
        """The first trials, one for each family. They are never pruned, and set the bar for the others."""
        return [PAPER, *(one for one in (WEIGHTED_FLOW, PER_TRADE) if one.family in self.settings.families)]


def work(plan: Plan, devices: tuple[int, ...] | None = None) -> None:
    """Run trials until all have ended, those of other workers too."""
    with closing(Worker(plan)) as worker:
        while worker.take_turn(devices):
            pass


class Worker:
    def __init__(self, plan: Plan) -> None:
        optuna.logging.set_verbosity(logging.WARNING)
        self.plan, self.ledger = plan, Ledger(plan.folder, plan.name)
        sampler = RepeatableTpe(plan.seed, random_trials=min(plan.settings.trials // 2, 10))
        pruner = optuna.pruners.MedianPruner(n_startup_trials=len(plan.starters), n_warmup_steps=FIRST_PRUNED_EPOCH)
        with self.ledger.lock("search"):
            self.study = optuna.create_study(
                storage=self.ledger.storage,
                study_name=plan.name,
                direction="minimize",
                sampler=sampler,
                pruner=pruner,
                load_if_exists=True,
            )
            for architecture in plan.starters[len(self.study.trials) : plan.settings.trials]:
                enqueue(self.study, architecture, plan.settings.families)

    def close(self) -> None:
        self.ledger.close()

    def trial(self, number: int) -> optuna.Trial:
        storage = self.ledger.storage
        study = storage.get_study_id_from_name(self.plan.name)
        return optuna.Trial(self.study, storage.get_trial_id_from_study_id_trial_number(study, number))

    def take_turn(self, devices: tuple[int, ...] | None) -> bool:
        """Run a trial, or wait for another worker's. False when the search is over."""
        with ExitStack() as held:
            with self.ledger.lock("search"):
                running = [trial.number for trial in self.study.get_trials(False, [TrialState.RUNNING])]
                number = self._claim(running, held)
            if number is not None:
                self._run(self.trial(number), devices)
                return True
        if running:
            with self.ledger.lock(f"trial-{running[0]}"):  # ours once its worker has ended it, or died
                pass
        return bool(running)

    def _claim(self, running: list[int], held: ExitStack) -> int | None:
        for number in running:
            if held.enter_context(self.ledger.lock(f"trial-{number}", wait=False)):
                # Its worker may have ended it since the list was made.
                return number if self.study.get_trials(False)[number].state == TrialState.RUNNING else None
        started = sum(trial.state != TrialState.WAITING for trial in self.study.get_trials(False))
        # With one worker asked for, two runs at once take turns, and so find what one would find alone.
        if started >= self.plan.settings.trials or (running and self.plan.settings.workers == 1):
            return None
        number = self.study.ask().number
        held.enter_context(self.ledger.lock(f"trial-{number}"))
        return number

    def _keep_to_leading_family(self, trial: optuna.Trial) -> None:
        losses = {
            starter.family: ended.values[0]
            for starter, ended in zip(self.plan.starters, self.study.get_trials(False), strict=False)
            if ended.state == TrialState.COMPLETE and starter.family in self.plan.settings.families
        }
        if len(losses) == len(self.plan.settings.families):  # other workers may still be at the starters
            trial.set_user_attr("family", min(losses, key=losses.__getitem__))

    def _run(self, trial: optuna.Trial, devices: tuple[int, ...] | None) -> None:
        plan, settings, number = self.plan, self.plan.settings, trial.number
        if settings.narrow and number >= len(plan.starters) and not trial.params:
            self._keep_to_leading_family(trial)
        architecture = suggest(trial, settings.families)
        folder = plan.folder / f"trial-{number}-{derived_seed(architecture)}"  # no other network's checkpoint is in it
        with closing(Pruning(plan, number)) as prune:
            schedule = replace(Schedule.of(settings), devices=devices, prune=prune)
            model, fit, pruned = train_network(
                architecture, plan.sample, schedule, derived_seed(plan.seed, number), folder
            )
        self.ledger.keep(number, model)
        trial.set_user_attr("fit", asdict(fit))
        if pruned:
            self.study.tell(number, state=TrialState.PRUNED)
        else:
            self.study.tell(number, fit.validation_loss)
        shutil.rmtree(folder)
        outcome = f"{fit.validation_accuracy:.1%} after {fit.epochs} epochs{', pruned' * pruned}"
        log.info("trial %d of %d (%s): %s", number + 1, settings.trials, architecture.family, outcome)


@dataclass
class Pruning:
    """Reports an epoch and says whether to give up. It connects when first called, maybe in a GPU's own process."""

    plan: Plan
    number: int

    @cached_property
    def worker(self) -> Worker:
        return Worker(self.plan)

    def __call__(self, epoch: int, loss: float) -> bool:
        trial = self.worker.trial(self.number)
        if epoch not in trial.study.get_trials(False)[self.number].intermediate_values:
            trial.report(loss, epoch)
        return self.number >= len(self.plan.starters) and bool(trial.should_prune())

    def close(self) -> None:
        if "worker" in vars(self):
            self.worker.close()
