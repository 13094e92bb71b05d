"""Ramdas and Wells, "Bellwether Trades": trades → windows → network → each trade's influence → regressions."""

from tapelab.bellwether.params import Params, Score
from tapelab.flows import bellwether_controls as control
from tapelab.flows import bellwether_stages as stage
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.tasks.run import Run


@study_flow("bellwether")
def study(run: Run, params: Params) -> Summary:
    """Find the trades that most influence a network's forecast of the next price move."""
    results = method(run, params)
    verdict = control.judge(run, params, results)
    if results.network and results.scored and results.influence:
        control.measure_market(run, results.scored, results.influence, results, params.seed)
        diagnostics(run, params, results.network, results.influence, results)
    return stage.report(run, params, results, verdict)


def method(run: Run, params: Params) -> stage.Results:
    """The paper. Too little data ends it early, with the results so far."""
    sample = stage.draw_sample(run, params, params.etfs, params.window_sizes, params.label)  # sections 2.2 and 2.3
    results = stage.split_days(run, params, sample)
    if not results.training:
        return results
    network = stage.search_networks(run, params, results)  # section 2.4
    scored = stage.score_trades(run, params, sample, network.spans, network.card, network.model, network.paper_model)
    stage.measure_accuracy(run, params, network, scored, results)  # Tables 2, 3 and 5
    if influence := scored.influence_in(params.influence_split):
        stage.describe_influence(run, params, influence, results)  # Tables 7 and 8
        stage.regress_influence(run, influence, results)  # Tables 9 to 14
        stage.check_robustness(run, params, scored, influence, results)  # section 3
    return results


def diagnostics(
    run: Run, params: Params, network: stage.Network, influence: stage.Scores, results: stage.Results
) -> None:
    """How far the influence scores belong to one network. These decide no finding."""
    others = [*control.retrain(run, params, network), control.untrain(run, params, network)]
    rescored = control.score_again(run, params, network, others, influence, results.sample)
    control.compare_coefficients(run, influence, rescored, len(others), results)
    control.measure_deletion(run, params, rescored, results)


@study_flow("bellwether")
def score(run: Run, params: Score) -> Summary:
    """Score every trade of new days with a saved network, and chart influence by venue and size over time."""
    card, model = stage.saved_network(run, params)
    sample = stage.draw_sample(run, params, params.etfs or card.etfs, [card.window_size], card.label)
    scored = stage.score_trades(run, params, sample, stage.every_window(sample, card), card, model)
    results = stage.Results(sample)
    if influence := scored.influence_in("all"):
        stage.describe_influence(run, params, influence, results)
        control.measure_market(run, scored, influence, results, seed=0)
    return stage.report_scores(run, card, scored, results)
