"""One Optuna study, which any number of workers may join, leave or be killed in.

Optuna runs each trial, records its failure, and fails a trial whose worker's heartbeat has stopped. It numbers a retry
as a new trial, here called an attempt. A trial's own number, from which its seeds follow, is a user attribute that
its attempts inherit. So a search that was interrupted ends as an undisturbed one does.
"""

import gc
import hashlib
import math
import re
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import optuna
from optuna.artifacts import upload_artifact
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import FrozenTrial, TrialState

from tapelab.bellwether.learning.architecture import OWN_MODULE, PAPER, PER_TRADE, WEIGHTED_FLOW, Architecture, Family
from tapelab.bellwether.learning.learner import Schedule
from tapelab.bellwether.learning.settings import SearchSettings
from tapelab.bellwether.learning.shards import ShardedSample
from tapelab.bellwether.learning.space import RepeatableTpe, derived_seed, number_of, parameters_of, suggest
from tapelab.bellwether.learning.training import train_network
from tapelab.bellwether.learning.trial_storage import TrialStorage, open_storage
from tapelab.progress import Progress, log

OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory")  # as PyTorch says it of a GPU, and of a CPU
FIRST_PRUNED_EPOCH = 2  # counted from 0
POLL_SECONDS = 0.5


class TrialFailedError(Exception):
    """A network cannot be trained, for a reason of its own such as its size. The search goes on without it."""


@dataclass(frozen=True)
class SearchJob:
    """All that a process needs to join a search."""

    folder: Path
    sample: ShardedSample
    settings: SearchSettings
    seed: int
    workers: int

    @property
    def study_name(self) -> str:
        """The same on every machine. A workspace's parent is named by its step's key."""
        facts = (self.folder.parent.name, self.sample.scaling, self.sample.validation.windows, self.settings, self.seed)
        return f"bellwether-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}"

    @property
    def starters(self) -> list[Architecture]:
        """The first trials, one for each family. They are never pruned, and set the bar for the others.

        A user's module is second, so that even the shortest search tries it.
        """
        return [PAPER, *(one for one in (OWN_MODULE, WEIGHTED_FLOW, PER_TRADE) if one.family in self.settings.families)]


def run_worker(job: SearchJob, gpu: int = 0) -> None:
    """Run trials until all have ended, those of other workers too."""
    with open_storage(job.folder, job.study_name) as storage, storage.in_use():
        worker = SearchWorker(job, storage, gpu)
        while worker.take_turn():
            pass


def latest_attempts(study: optuna.Study) -> list[FrozenTrial]:
    """One attempt for each trial, in the order of the trials' numbers."""
    return list({number_of(attempt): attempt for attempt in study.get_trials(deepcopy=False)}.values())


class SearchWorker:
    def __init__(self, job: SearchJob, storage: TrialStorage, gpu: int) -> None:
        self.job, self.storage, self.gpu = job, storage, gpu
        with storage.queue_lock():
            self.study = optuna.create_study(
                storage=storage.trials,
                study_name=job.study_name,
                direction="minimize",
                sampler=RepeatableTpe(job.seed, random_trials=min(job.settings.trials // 2, 10)),
                pruner=optuna.pruners.MedianPruner(len(job.starters), n_warmup_steps=FIRST_PRUNED_EPOCH),
                load_if_exists=True,
            )
        self.progress = Progress("the search's trials", job.settings.trials, self._finished())

    def _finished(self) -> int:
        return sum(trial.state.is_finished() for trial in latest_attempts(self.study))

    def take_turn(self) -> bool:
        """Run a trial, or wait a moment for other workers'. False when the search is over."""
        with ExitStack() as queue_lock:
            # Optuna starts a new trial whenever none is waiting, so workers that asked at once would run too many.
            queue_lock.enter_context(self.storage.queue_lock())
            trials = self._fill_queue()
            if waiting := self.study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
                self._run(waiting[0], once_started=queue_lock.close)
                return True
        if all(trial.state.is_finished() for trial in trials):
            return False
        time.sleep(POLL_SECONDS)
        return True

    def _fill_queue(self) -> list[FrozenTrial]:
        """Enqueue what is due, and return the trials as they were before. Other workers' may end at any moment."""
        optuna.storages.fail_stale_trials(self.study)
        retry = optuna.storages.RetryHeartbeatStaleTrialCallback(inherit_intermediate_values=True)
        trials = latest_attempts(self.study)
        # By itself Optuna would retry a dead worker's trial, but not one that Ctrl-C or a full disk has failed.
        interrupted = [one for one in trials if one.state == TrialState.FAIL and "error" not in one.user_attrs]
        for trial in interrupted:
            retry(self.study, trial)
        if not interrupted:
            self._enqueue_next(trials)
        return trials

    def _enqueue_next(self, trials: list[FrozenTrial]) -> None:
        starters, settings = self.job.starters, self.job.settings
        number, states = len(trials), [trial.state for trial in trials]
        # With one worker asked for, two runs at once take turns, and so find what one would find alone.
        if TrialState.WAITING in states or (self.job.workers == 1 and TrialState.RUNNING in states):
            return
        if number >= settings.trials or (trials and "error" in trials[0].user_attrs):  # no study without the paper's
            return
        if number < len(starters):
            parameters, family = parameters_of(starters[number]), starters[number].family
            fixed_family = None if family in settings.families else family
        else:
            parameters, fixed_family = {}, self._leading_family(trials) if settings.narrow else None
        self.study.enqueue_trial(parameters, user_attrs={"number": number, "family": fixed_family})

    def _leading_family(self, trials: list[FrozenTrial]) -> Family | None:
        """That of the best starter, unless other workers are still at the starters."""
        starters = {
            starter.family: trial
            for starter, trial in zip(self.job.starters, trials, strict=False)
            if starter.family in self.job.settings.families
        }
        if not all(trial.state.is_finished() for trial in starters.values()):
            return None
        losses = {family: trial.values[0] for family, trial in starters.items() if trial.state == TrialState.COMPLETE}
        return min(losses, key=losses.__getitem__, default=None)

    def _run(self, waiting: FrozenTrial, once_started: Callable[[], None]) -> None:
        # Optuna never finds a trial stale whose worker died before its first heartbeat.
        database = self.storage.trials
        study_id = database.get_study_id_from_name(self.job.study_name)
        database.record_heartbeat(database.get_trial_id_from_study_id_trial_number(study_id, waiting.number))
        try:
            objective = partial(self._objective, once_started)
            self.study.optimize(objective, n_trials=1, catch=TrialFailedError, callbacks=[self._once_recorded])
        except (ValueError, UpdateFinishedTrialError) as error:
            if isinstance(error, ValueError) and not str(error).startswith("Cannot tell a FAIL trial"):
                raise
            log.warning("this worker stood still, so another has taken over trial %d", number_of(waiting) + 1)
        if self.study.get_trials(deepcopy=False)[waiting.number].state == TrialState.FAIL:
            gc.collect()  # the traceback's cycles hold the training's memory on the GPU

    def _objective(self, once_started: Callable[[], None], trial: optuna.Trial) -> float:
        once_started()
        job, number = self.job, number_of(trial)
        architecture = suggest(trial, job.settings.families)
        trial.set_user_attr("label", f"trial {number + 1} of {job.settings.trials} ({architecture.family})")
        folder = job.folder / f"trial-{number}-{derived_seed(architecture)}"  # no other network's checkpoint is in it
        schedule = replace(Schedule.of(job.settings), gpu=self.gpu, prune=partial(self._report, trial))
        try:
            model, fit, pruned = train_network(
                architecture, job.sample, schedule, derived_seed(job.seed, number), folder
            )
            if not math.isfinite(fit.validation_loss):
                raise FloatingPointError("the training diverged")
        except Exception as error:
            if not _is_trials_own(error):
                raise
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
            trial.set_user_attr("error", reason)
            raise TrialFailedError(reason) from error
        file = folder / "network.safetensors"
        file.write_bytes(model)
        artifact = upload_artifact(artifact_store=self.storage.artifacts, file_path=str(file), study_or_trial=trial)
        trial.set_user_attr("model", artifact)
        trial.set_user_attr("fit", asdict(fit))
        if pruned:
            raise optuna.TrialPruned
        return fit.validation_loss

    def _once_recorded(self, study: optuna.Study, trial: FrozenTrial) -> None:
        """The checkpoint is kept until Optuna has the outcome, so that a kill in between repeats no epoch."""
        facts = trial.user_attrs
        if "error" in facts:
            log.warning("%s failed: %s", facts["label"], facts["error"])
        elif trial.state == TrialState.FAIL:  # it was taken for dead, and another attempt goes on from its checkpoint
            return
        else:
            accuracy, epochs = facts["fit"]["validation_accuracy"], facts["fit"]["epochs"]
            pruned = ", pruned" * (trial.state == TrialState.PRUNED)
            log.info("%s: %s", facts["label"], f"{accuracy:.1%} after {epochs} epochs{pruned}")
        self.progress.advance(self._finished() - self.progress.done)
        for folder in self.job.folder.glob(f"trial-{number_of(trial)}-*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _report(self, trial: optuna.Trial, epoch: int, loss: float) -> bool:
        """Tell Optuna an epoch's validation loss, and return whether to give up."""
        reported = self.study.get_trials(deepcopy=False)[trial.number].intermediate_values  # by earlier attempts too
        if epoch + 1 in reported:  # an earlier attempt went on from here
            return False
        if epoch not in reported:
            trial.report(loss, epoch)
        return number_of(trial) >= len(self.job.starters) and bool(trial.should_prune())


def _is_trials_own(error: Exception) -> bool:
    """A network can be too large, or diverge. Anything else is a fault that must not be cached as a weaker search."""
    return isinstance(error, FloatingPointError | MemoryError) or bool(OUT_OF_MEMORY.search(str(error)))
