"""The architectures that the search may try, and how it picks among them."""

import hashlib
from typing import Any, cast, get_args

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import BaseTrial, FrozenTrial

from tapelab.bellwether.learning.architecture import Architecture, Family, Initialiser

# For each family, the least and the most of: convolutions, filters, kernel, dense layers, units.
# A sequence network stays shallow. Stacked gates die under weight decay; and a second dense layer learns to go flat
# where the evidence is strong, which leaves no gradient on the trades that gave it.
RANGES = {
    "grid": {"convolutions": (1, 4), "filters": (16, 128), "kernel": (2, 5), "dense": (1, 3), "units": (32, 576)},
    "flow": {"convolutions": (0, 0), "dense": (1, 1), "units": (8, 64)},
    "sequence": {"convolutions": (1, 1), "filters": (8, 48), "kernel": (1, 3), "dense": (1, 1), "units": (16, 128)},
    "own": {"convolutions": (0, 0), "dense": (0, 0)},
}
LEARNING_RATES = {"grid": (3e-4, 5e-3), "flow": (3e-3, 2e-2), "sequence": (5e-3, 2e-2), "own": (3e-4, 2e-2)}
DECAYS = {"flow": (0.3, 1.2), "sequence": (0.25, 0.6), "own": (0.001, 1.0)}


def derived_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4])


def number_of(attempt: BaseTrial) -> int:
    """The trial's place in the search. Unlike Optuna's number, it stays the same when the trial is retried."""
    return attempt.user_attrs["number"]


class RepeatableTpe(optuna.samplers.BaseSampler):
    """TPE with a seed for each trial and parameter.

    One seed for all would repeat the same trials in every new process, and give others after a resume.
    """

    def __init__(self, seed: int, random_trials: int) -> None:
        self.seed, self.random_trials = seed, random_trials

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: object) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        seed = derived_seed(self.seed, number_of(trial), param_name)
        tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=self.random_trials, multivariate=False)
        return tpe.sample_independent(study, trial, param_name, param_distribution)


def suggest(trial: BaseTrial, families: tuple[Family, ...]) -> Architecture:
    """Draw a running trial's architecture, or read back that of a finished one.

    Every name but `family` has its family's prefix, since what suits one family says nothing of the other.
    """
    family = trial.user_attrs.get("family") or trial.suggest_categorical("family", families)

    def integer(name: str, layer: int | None = None) -> int:
        key = f"{family}.{name}" if layer is None else f"{family}.{name}.{layer}"
        return trial.suggest_int(key, *RANGES[family][name])

    def initialiser() -> Initialiser:
        return cast(Initialiser, trial.suggest_categorical(f"{family}.initialiser", get_args(Initialiser)))

    convolutions, dense = range(integer("convolutions")), range(integer("dense"))
    return Architecture(
        family=cast(Family, family),
        filters=tuple(integer("filters", layer) for layer in convolutions),
        kernels=tuple(integer("kernel", layer) for layer in convolutions),
        units=tuple(integer("units", layer) for layer in dense),
        dropouts=tuple(trial.suggest_float(f"{family}.dropout.{layer}", 0, 0.5) for layer in dense),
        initialiser="own" if family == "own" else initialiser(),
        learning_rate=trial.suggest_float(f"{family}.learning_rate", *LEARNING_RATES[family], log=True),
        clip=trial.suggest_float(f"{family}.clip", 0.3, 3, log=True),
        decay=trial.suggest_float(f"{family}.decay", *DECAYS[family], log=True) if family in DECAYS else 0.0,
        extra_inputs=number_of(trial) > 0,  # the first is the paper's network
    )


def parameters_of(architecture: Architecture) -> dict[str, Any]:
    """The parameters of a trial from which `suggest` makes `architecture`."""
    family = architecture.family
    layered = {
        "filters": architecture.filters,
        "kernel": architecture.kernels,
        "units": architecture.units,
        "dropout": architecture.dropouts,
    }
    values = {f"{name}.{layer}": value for name, layers in layered.items() for layer, value in enumerate(layers)} | {
        "convolutions": len(architecture.filters),
        "dense": len(architecture.units),
        "initialiser": architecture.initialiser,
        "learning_rate": architecture.learning_rate,
        "clip": architecture.clip,
        "decay": architecture.decay,
    }
    return {f"{family}.{name}": value for name, value in values.items()} | {"family": family}
