"""The search for a window size and a network, and the baselines that are fitted on the winner's windows."""

from typing import TYPE_CHECKING, NamedTuple

from tapelab.bellwether.card import BellwetherCard
from tapelab.bellwether.learning.architecture import Architecture
from tapelab.bellwether.params import Params
from tapelab.bellwether.spans import Splits
from tapelab.engine.arguments import WORKSPACE, load
from tapelab.engine.graph import labelled
from tapelab.flows.bellwether.sample import DrawnSample
from tapelab.own.code import Code
from tapelab.own.features import OwnFeatures
from tapelab.schemas.bellwether import Tape
from tapelab.schemas.bellwether_learning import Labels, Spans, WindowSizes
from tapelab.schemas.table import DataFrame
from tapelab.tasks import bellwether as steps
from tapelab.tasks import bellwether_gpu as gpu

if TYPE_CHECKING:
    from tapelab.bellwether.learning.fitting import Fitted
    from tapelab.bellwether.learning.search import SearchResult


class Training(NamedTuple):
    """The training and validation windows of one size."""

    tapes: dict[str, DataFrame[Tape]]
    size: int
    spans: DataFrame[Spans]

    def search(self, params: Params) -> "SearchResult":
        settings = params.search_settings(params.preset)
        return gpu.search(self.tapes, self.size, params.label, self.spans, settings, params.seed, WORKSPACE)

    def train(self, params: Params, architecture: Architecture, seed: int) -> "Fitted":
        settings = params.search_settings(params.preset)
        return gpu.train(self.tapes, self.size, params.label, self.spans, architecture, settings, seed, WORKSPACE)


class Network(NamedTuple):
    window_size: int
    training: Training
    winner: "SearchResult"
    card: BellwetherCard
    window_sizes: DataFrame[WindowSizes]

    def code(self, params: Params) -> Code | None:
        """The user's module, if that is what won."""
        won = params.network is not None and load(self.winner.architecture, Architecture).family == "own"
        return Code.of(params.network) if won else None

    def other_seeds(self, params: Params) -> list[bytes]:
        """The winner's architecture, trained again from each."""
        seeds = range(params.seed + 1, params.seed + params.seed_count(params.preset))
        with labelled("other seeds"):
            return [self.training.train(params, self.winner.architecture, seed).model for seed in seeds]

    def card_to_save(self, params: Params, features: OwnFeatures | None) -> BellwetherCard:
        code = self.code(params)
        return steps.note_own_code(self.card, features, code.stamp if code else None) if features or code else self.card


def search(params: Params, sample: DrawnSample, labels: dict[str, DataFrame[Labels]], splits: Splits) -> Network | None:
    """None if no window size has both training and validation windows."""
    trainings = {
        size: Training({name: sample.tapes[name] for name in spans["stock_day"]}, size, splits.fitting[str(size)])
        for size in params.window_sizes
        if set((spans := load(splits.fitting[str(size)]))["split"]) == {"train", "validation"}
    }
    sizes = list(trainings)[: None if params.preset == "paper" else 1]
    if not (searched := {size: trainings[size].search(params) for size in sizes}):
        return None
    size = max(searched, key=lambda size: load(searched[size].fit.validation_accuracy))
    winner, training, others = searched[size], trainings[size], [other for other in trainings if other not in searched]
    with labelled("other window sizes"):
        fits = {other: trainings[other].train(params, winner.architecture, params.seed).fit for other in others}
    window_sizes = steps.compare_window_sizes({other: searched[other].fit for other in searched} | fits, size)
    labels = {name: labels[name] for name in training.tapes}
    card = steps.write_card(labels, training.spans, size, params.label, bool(params.quotes), sample.etfs, sample.market)
    return Network(size, training, winner, card, window_sizes)
