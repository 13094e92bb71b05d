"""Ramdas and Wells, "Bellwether Trades": trades → windows → network → each trade's influence → regressions."""

from tapelab.bellwether.card import CARD_FILE, NETWORK_FILE
from tapelab.bellwether.params import Params
from tapelab.engine.arguments import load
from tapelab.engine.run import Run, Tables
from tapelab.flows.bellwether import controls, influence, networks, own
from tapelab.flows.bellwether.sample import draw_sample
from tapelab.flows.study_flow import study_flow
from tapelab.own.code import Code
from tapelab.results import Summary
from tapelab.schemas.bellwether import Coefficients, Correlations, Influence, InfluenceSummary
from tapelab.schemas.bellwether_impact import CallEarnings, Markouts, TraitImpact
from tapelab.schemas.bellwether_learning import Accuracy, Trials
from tapelab.schemas.table import Table
from tapelab.tasks import bellwether as steps

# Every run leaves these, empty if the data is too little.
TABLES: dict[str, type[Table]] = {"influence": Influence, "accuracy": Accuracy, "trials": Trials, "markouts": Markouts}
TABLES |= {"influence_summary": InfluenceSummary, "correlations": Correlations, "coefficients": Coefficients}
TABLES |= {"trait_impact": TraitImpact, "earnings": CallEarnings}


@study_flow("bellwether", gpu=True)
def study(run: Run, params: Params) -> Summary:
    """Find the trades that most influence a network's forecast of the next price move."""
    return method(run, params)


def method(run: Run, params: Params, diagnose: bool = True) -> Summary:
    """Too little data ends it early. Without `diagnose`, it leaves out the markouts and the scores' diagnostics."""
    plain = draw_sample(run, params, params.etfs)  # section 2.2
    sample, features = own.add_features(plain, Code.of(params.features))
    labels = {name: steps.label_windows(tape, params.window_sizes, params.label) for name, tape in plain.tapes.items()}
    splits = steps.assign_splits(labels, params.window_sizes, params.test_from)  # section 2.3
    network = networks.search(params, sample, labels, splits)  # section 2.4
    size = str(network.window_size if network else params.window_sizes[0])
    outcomes, spans, labelled, quoted = sample.outcomes, splits.spans[size], splits.counts[size], bool(params.quotes)
    tables: Tables = {name: run.empty(schema) for name, schema in TABLES.items()}
    tables = {**tables, "sample": outcomes, "spans": spans}
    if network is None:
        verdict = steps.judge_untrained(outcomes, labelled, features.columns if features else [])
        report = steps.write_report(verdict, outcomes, spans, labelled, quoted, [])
        return run.finish(report, tables, sample.accounts)

    winner, card, code, judged = network.winner, network.card, network.code(params), splits.judged[size]
    scored = influence.score(params, sample, load(spans), int(size), card, winner.model, winner.paper_model, code)
    accuracy, leads = steps.measure_accuracy(scored.calls_in("held-out"), params.seed)  # Tables 2 and 3
    without = own.search_without(params, plain, network) if features else network
    verdict, trait_impact = controls.judge(params, plain, judged, without, leads)
    sections = [steps.prediction_section(accuracy, network.window_sizes, params.preset == "paper")]
    sections += [steps.network_section(winner.trials, winner.layers)]  # Table 5
    tables = {**tables, "trials": winner.trials, "window_sizes": network.window_sizes, "accuracy": accuracy}
    tables = {**tables, "trait_impact": trait_impact, "predictions": scored.calls_in("held-out")}
    if features:
        pairs = (sample, plain), (network, without)
        verdict, losses, section = own.judge(params, verdict, features.columns, *pairs, judged, scored, leads)
        sections, tables = [section, *sections], {**tables, "own_losses": losses}
    model = {NETWORK_FILE: winner.model, CARD_FILE: network.card_to_save(params, features)}
    if not scored.spans_in(params.influence_split):
        report = steps.write_report(verdict, outcomes, spans, labelled, quoted, sections, card, winner.fit, accuracy)
        return run.finish(report, tables, sample.accounts, model)

    described = influence.describe(params, scored, params.influence_split)  # Tables 7 and 8
    coefficients, robustness = influence.regress(params, scored, described.positions)  # Tables 9 to 14, section 3
    sections, tables = sections + described.sections, {**tables, **described.tables, "robustness": robustness}
    earnings = deletion = agreement = diagnostics = None
    if diagnose:
        market = controls.measure_market(plain, scored, params.influence_split, trait_impact, params.seed)
        (coefficients, agreement, untrained), deletion = controls.diagnose(
            params, sample, network, scored, coefficients
        )
        diagnostics = steps.controls_section(
            coefficients, robustness, described.positions, untrained, deletion, agreement
        )
        earnings, tables = market.earnings, {**tables, "markouts": market.markouts, "earnings": market.earnings}
        sections += [market.section]
    if features:
        coefficients = steps.regress_on_own(coefficients, scored.influence_in(params.influence_split))
    sections += [steps.regression_section(coefficients, params.influence_split, sample.market)]
    sections += [] if diagnostics is None else [diagnostics]
    report = steps.write_report(
        verdict, outcomes, spans, labelled, quoted, sections, card, winner.fit, accuracy,
        described.summary, coefficients, deletion, agreement, earnings,
    )  # fmt: skip
    tables = {**tables, "coefficients": coefficients}
    return run.finish(report, tables, sample.accounts, model, steps.export_tables(coefficients))
