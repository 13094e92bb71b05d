"""One Optuna study in a folder, which any number of workers may join, leave or be killed in.

A worker holds a lock on the trial that it runs. The system frees a dead worker's locks, so a running trial that is not
locked is an orphan, and the next worker goes on with it from its checkpoint.
"""

import logging
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from filelock import BaseFileLock, FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from tapelab.bellwether.learning.architecture import PAPER, PER_TRADE
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import Sample
from tapelab.bellwether.learning.space import enqueue, suggest
from tapelab.bellwether.learning.training import train_network

NAME = "bellwether"
NEVER_PRUNED = 2  # trials: the two that start the search set the bar for the others
EPOCHS_BEFORE_PRUNING = 2

log = logging.getLogger("tapelab")


@dataclass(frozen=True)
class SharedSearch:
    folder: Path
    sample: Sample
    settings: SearchSettings
    seed: int

    def work(self, devices: tuple[int, ...] | None = None) -> None:
        """Run trials until all have ended, those of other workers too."""
        while True:
            with FileLock(self.folder / "search.lock"):
                claimed = self._claim()
                running = self._running()
            if claimed:
                trial, lock = claimed
                try:
                    self._run(trial, devices)
                finally:
                    lock.release()
            elif running:
                with self._lock(running[0]):  # wait until its worker ends or dies
                    pass
            else:
                return

    def open(self) -> tuple[optuna.Study, JournalStorage]:
        optuna.logging.set_verbosity(logging.WARNING)
        # The journal's own lock is a link, which a kill leaves behind.
        lock = FileLock(self.folder / "journal.lock")
        storage = JournalStorage(JournalFileBackend(str(self.folder / "journal.log"), lock))  # type: ignore[arg-type]
        pruner = optuna.pruners.MedianPruner(n_startup_trials=NEVER_PRUNED, n_warmup_steps=EPOCHS_BEFORE_PRUNING)
        study = optuna.create_study(
            study_name=NAME, storage=storage, direction="maximize", pruner=pruner, load_if_exists=True
        )
        return study, storage

    def model_path(self, number: int) -> Path:
        return self.folder / f"trial-{number}" / "model.safetensors"

    def _lock(self, number: int) -> BaseFileLock:
        return FileLock(self.folder / f"trial-{number}.lock")

    def _running(self) -> list[int]:
        return [trial.number for trial in self.open()[0].get_trials(deepcopy=False, states=[TrialState.RUNNING])]

    def _claim(self) -> tuple[optuna.Trial, BaseFileLock] | None:
        study = self.open()[0]
        for first in (PAPER, PER_TRADE)[len(study.trials) : 2 if "sequence" in self.settings.families else 1]:
            enqueue(study, first, self.settings.families)
        for number in self._running():
            lock = self._lock(number)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            return self._trial(number), lock
        if sum(trial.state != TrialState.WAITING for trial in study.trials) >= self.settings.trials:
            return None
        number = study.ask().number
        lock = self._lock(number)
        lock.acquire()
        return self._trial(number), lock

    def _trial(self, number: int) -> optuna.Trial:
        """The sampler's seed is the trial's own: one seed for all would repeat trials in every new process."""
        study, storage = self.open()
        study.sampler = optuna.samplers.TPESampler(
            seed=self._seed(number), n_startup_trials=min(self.settings.trials // 2, 10), multivariate=False
        )
        study_id = storage.get_study_id_from_name(NAME)
        return optuna.Trial(study, storage.get_trial_id_from_study_id_trial_number(study_id, number))

    def _seed(self, number: int) -> int:
        return int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0])

    def _is_hopeless(self, number: int, epoch: int, accuracy: float) -> bool:
        trial = self._trial(number)  # opened anew, since with several GPUs this runs in another process
        if epoch not in trial.study.trials[number].intermediate_values:
            trial.report(accuracy, epoch)
        return number >= NEVER_PRUNED and bool(trial.should_prune())

    def _run(self, trial: optuna.Trial, devices: tuple[int, ...] | None) -> None:
        settings, number = self.settings, trial.number
        architecture = suggest(trial, settings.families)
        prune = partial(self._is_hopeless, number)
        schedule = Schedule(settings.max_epochs, settings.patience, settings.memory_gb, devices=devices, prune=prune)
        path = self.model_path(number)
        model, fit, pruned = train_network(architecture, self.sample, schedule, self._seed(number), path.parent)
        path.write_bytes(model)
        trial.set_user_attr("fit", asdict(fit))
        if pruned:
            trial.study.tell(trial, state=TrialState.PRUNED)
        else:
            trial.study.tell(trial, fit.validation_accuracy)
        outcome = f"{fit.validation_accuracy:.1%} after {fit.epochs} epochs{', pruned' * pruned}"
        log.info("trial %d of %d (%s): %s", number + 1, settings.trials, architecture.family, outcome)
