"""Will price rebound from a recent extreme, and does trading that pay?"""

from tapelab.extrema.params import Params, Score, group
from tapelab.extrema.rules import FeatureRules
from tapelab.flows import extrema_market as market
from tapelab.flows import extrema_scoring as scoring
from tapelab.flows import extrema_stages as stages
from tapelab.flows.extrema_stages import Controls, Results, Study
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.tasks.run import Run


@study_flow("extrema")
def study(run: Run, params: Params) -> Summary:
    """Learn which price levels rebound, trade them on the next contract, and test the profit under real fills."""
    prepared = prepare(run, params)
    results = method(prepared)
    return stages.finish(prepared, results, controls(prepared, results))


def prepare(run: Run, params: Params) -> Study:
    """From trades to each front contract's ticks, price levels and features."""
    days = market.day_ticks(run, params, params.product(), params.start)
    calendar = market.front_contracts(run, params, days)
    terms = market.terms(params, calendar.book)
    features = group(FeatureRules, params)
    contracts = market.contracts(run, days.each("ticks"), calendar.fronts, terms, features, calendar.book)
    plan = stages.plan_splits(run, params, calendar, contracts)
    return Study(run, params, terms, calendar, contracts, plan)


def method(study: Study) -> Results:
    """The paper: select features and tune on one contract, then classify, explain and trade the next."""
    models = stages.train(study, study.plan.trainings)
    tests = stages.predict(study, models)
    shap = stages.explain(study, tests)
    traded = stages.trade(study, tests)
    backtest = stages.backtest(study, tests, traded)
    return Results(models, tests, shap, traded, backtest)


def controls(study: Study, results: Results) -> Controls:
    """What the paper lacks: do the trades pay under real fills, and beat those that need no skill?"""
    tests, traded = results.tests, results.traded
    shuffled = stages.shuffle_labels(study, tests)
    baselines = stages.trade_baselines(study, tests, shuffled) | stages.measure_drift(study, tests, traded)
    placebos = stages.trade_placebos(study, tests)
    return Controls(baselines, placebos, stages.conclude(study, tests, traded, baselines, placebos))


@study_flow("extrema")
def score(run: Run, params: Score) -> Summary:
    """Apply a saved model to new ticks, going on from the days scored before, and record its decisions."""
    job = scoring.open_model(run, params)
    days = scoring.days_with_history(job)
    scope = scoring.scope(job, days)
    scores = scoring.decide_and_trade(job, days, scope)
    return scoring.finish(job, days, scope, scores)
