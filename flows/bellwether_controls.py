"""The stages that test bellwether's influence scores: other seeds, an untrained network, and deletion."""

from tapelab.bellwether.params import Params
from tapelab.flows.bellwether_stages import Findings, Network, Sample, Scores
from tapelab.store.refs import Ref
from tapelab.tasks import bellwether as steps
from tapelab.tasks.run import Run
from tapelab.tasks.step import Mapped


def retrain(run: Run, params: Params, network: Network) -> list[Ref]:
    """The winner's architecture, trained from other seeds."""
    seeds = {number: {"seed": params.seed + number} for number in range(1, params.seed_count(params.preset))}
    trained = steps.train.map(run, seeds, architecture=network.searched["architecture"], **network.training)
    return list(trained.each("model").values())


def untrain(run: Run, params: Params, network: Network) -> Ref:
    return steps.untrain(run, model=network.model, seed=params.seed)["model"]


def score_again(
    run: Run, params: Params, network: Network, others: list[Ref], influence: Scores, sample: Sample
) -> Mapped[str]:
    """With the other networks, and with the winner's top trades masked, in one trip to the GPU pool."""
    calls = {
        name: {"tape": sample.tapes[span.stock_day], "span": span, "influence": influence.parts[name]}
        for name, span in influence.spans.items()
    }
    shared = {"model": network.model, "others": others, "score": params.influence_score, "seed": params.seed}
    return steps.control_scores.map(run, calls, **shared)


def compare_coefficients(run: Run, influence: Scores, rescored: Mapped[str], networks: int, found: Findings) -> None:
    compared = steps.compare_networks(
        run,
        coefficients=found.tables["coefficients"],
        influence=influence.parts,
        other_scores=rescored.each("other_scores"),
        networks=networks,
        window_size=influence.window_size,
    )
    found.tables["coefficients"] = compared.pop("coefficients")
    found.controls |= compared


def measure_deletion(run: Run, params: Params, rescored: Mapped[str], found: Findings) -> None:
    found.controls |= steps.measure_deletion(run, shifts=rescored.each("shifts"), seed=params.seed)
