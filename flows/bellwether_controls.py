"""The stages that the paper lacks: the findings, what the market did next, and diagnostics of the scores."""

from tapelab.bellwether.params import Params
from tapelab.bellwether.spans import spans_in
from tapelab.flows.bellwether_stages import Network, Results, Sample, Scored, Scores
from tapelab.store.refs import Ref
from tapelab.tasks import bellwether as steps
from tapelab.tasks.run import Run
from tapelab.tasks.step import Mapped


def judge(run: Run, params: Params, results: Results) -> Ref:
    """The verdict: the network against its baselines, and each trait's two keys, on the days after all training."""
    if not (network := results.network):
        labelled = results.splits["counts"][str(params.window_sizes[0])]
        return steps.judge_untrained(run, sample=results.sample.outcomes, labelled=labelled)["verdict"]
    spans = results.splits["judged"][str(network.card.window_size)]
    tested = {"tapes": {name: results.sample.tapes[name] for name in run.load(spans)["stock_day"]}, "spans": spans}
    shuffles = steps.shuffle_traits(run, **tested, model=network.model, seed=params.seed)
    reliance = steps.measure_reliance(run, **shuffles, seed=params.seed)
    impact = steps.compare_impact(run, **tested, window_size=network.card.window_size)
    results.tables["trait_impact"] = impact["levels"]
    return steps.judge(run, leads=results.leads, **reliance, impact=impact["tests"])["verdict"]


def measure_market(run: Run, scored: Scored, influence: Scores, results: Results, seed: int) -> None:
    """Markouts and spreads of the scored trades, and what trading the test calls would earn."""
    tapes, quotes, size = results.sample.tapes, results.sample.quotes, scored.window_size
    trades = {
        name: {"tape": tapes[span.stock_day], "quotes": quotes and quotes[span.stock_day], "span": span}
        | {"influence": influence.parts[name]}
        for name, span in influence.spans.items()
    }
    calls = {
        name: {"tape": tapes[span.stock_day], "calls": scored.calls[name]}
        for name, span in spans_in(scored.spans, "test").items()
    }
    sums = steps.sum_markouts.map(run, trades, window_size=size).each("sums")
    traded = steps.trade_calls.map(run, calls, window_size=size, quoted=bool(quotes)).each("trades")
    markouts, earnings = steps.pool_markouts(run, sums=sums), steps.measure_earnings(run, trades=traded, seed=seed)
    levels = results.tables.get("trait_impact")
    results.sections += steps.impact_section(
        run, **markouts, **earnings, quotes=bool(quotes), trait_impact=levels
    ).values()
    results.tables |= markouts | earnings
    results.headline |= earnings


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


def compare_coefficients(run: Run, influence: Scores, rescored: Mapped[str], networks: int, results: Results) -> None:
    compared = steps.compare_networks(
        run,
        coefficients=results.tables["coefficients"],
        influence=influence.parts,
        other_scores=rescored.each("other_scores"),
        networks=networks,
        window_size=influence.window_size,
    )
    results.tables["coefficients"] = compared.pop("coefficients")
    results.controls |= compared


def measure_deletion(run: Run, params: Params, rescored: Mapped[str], results: Results) -> None:
    results.controls |= steps.measure_deletion(run, shifts=rescored.each("shifts"), seed=params.seed)
