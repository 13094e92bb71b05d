"""The user's options for the search and the training, and what each preset makes of them."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tapelab.bellwether.learning.architecture import Family
from tapelab.own.code import Code
from tapelab.own.options import NetworkOption
from tapelab.params import Settings

InfluenceScore = Literal["gradient", "gradient_x_input", "integrated_gradients"]
Preset = Literal["quick", "paper"]


class SearchSettings(Settings):
    """The defaults are the quick preset."""

    trials: int = 6
    max_epochs: int = 20
    patience: int = 4  # epochs without a better validation loss
    epoch_trades: int | None = 3_500_000
    families: tuple[Family, ...] = ("flow", "grid", "sequence")
    narrow: bool = True  # once each family has had a trial, the rest keep to the best one's family
    workers: int | None = None  # by default one for each GPU, or one in all
    memory_gb: float | None = None
    network: Code | None = None  # what makes the family `own`


PRESETS = {
    "quick": SearchSettings(),
    "paper": SearchSettings(trials=60, max_epochs=50, patience=6, epoch_trades=None, narrow=False),
}
SEEDS = {"quick": 3, "paper": 5}


class LearningOptions(Settings, NetworkOption):
    trials: int | None = Field(
        None, ge=2, le=10_000, description="Trials in the search for a network. Default: 6 (quick) or 60 (paper)."
    )
    max_epochs: int | None = Field(
        None, ge=1, le=10_000, description="The most epochs of one training. Default: 20 (quick) or 50 (paper)."
    )
    epoch_trades: int | None = Field(
        None,
        ge=10_000,
        description="The most trades in an epoch, drawn afresh from the training windows. "
        "Default: 3,500,000 (quick) or all (paper).",
    )
    families: list[Family] = Field(
        ["grid", "flow", "sequence"],
        min_length=1,
        description="The network families that may win; --network adds own. The paper's network is trained and shown "
        "in any case.",
    )
    training_seeds: int | None = Field(
        None, ge=2, le=100, description="Seeds that the winner is trained with. Default: 3 (quick) or 5 (paper)."
    )
    search_workers: int | None = Field(
        None,
        ge=1,
        le=256,
        description="Processes that share the search. With more than one, its course depends on which ends first. "
        "Default: one for each GPU, or 1.",
    )
    memory_gb: float | None = Field(
        None,
        ge=0.001,
        le=100_000,
        description="Memory for the training windows; more are streamed from disk. Default: 0.5, or half of a GPU's.",
    )

    @model_validator(mode="after")
    def own_family_needs_its_module(self) -> Self:
        if "own" in self.families and self.network is None:
            raise ValueError("the family own needs network, which names your torch module")
        return self

    def search_settings(self, preset: Preset) -> SearchSettings:
        defaults, network = PRESETS[preset], Code.of(self.network)
        families: list[Family] = [*self.families, "own"] if network else self.families
        return SearchSettings(
            trials=self.trials or defaults.trials,
            max_epochs=self.max_epochs or defaults.max_epochs,
            patience=defaults.patience,
            epoch_trades=self.epoch_trades or defaults.epoch_trades,
            families=tuple(sorted(set(families))),
            narrow=defaults.narrow,
            workers=self.search_workers,
            memory_gb=self.memory_gb,
            network=network,
        )

    def seed_count(self, preset: Preset) -> int:
        return self.training_seeds or SEEDS[preset]
