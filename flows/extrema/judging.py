"""All that the paper lacks: the controls, the crossing strategy, the test of own features, and the verdict."""

from typing import NamedTuple

from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.engine.run import Run, Tables
from tapelab.extrema.card import strategy_to_save
from tapelab.extrema.params import Params
from tapelab.extrema.rolls import Calendar
from tapelab.flows.extrema import controls, market, models, own, strategy
from tapelab.flows.extrema.strategy import Controlled, Traded
from tapelab.report.model import Report
from tapelab.schemas.extrema import Costs, Placebos, Profits
from tapelab.schemas.extrema_own import OwnLosses
from tapelab.schemas.table import DataFrame
from tapelab.statistics.findings import Verdict
from tapelab.tasks import extrema as steps


class Judged(NamedTuple):
    verdict: Verdict
    to_save: Traded  # the strategy whose model is saved
    profits: dict[str, DataFrame[Profits]]  # this and the next are the rebound's
    placebos: DataFrame[Placebos]
    additions: list[Report]  # to the report on the rebound
    tables: Tables


def judge(run: Run, params: Params, calendar: Calendar, rebound: Traded, own_columns: list[str]) -> Judged:
    tried, controlled, additions = {"rebound": rebound}, {"rebound": _with_baselines(params, rebound)}, []
    tables: Tables = {}
    if params.crossing:
        with labelled("crossing"):
            tried["crossing"] = strategy.train_and_trade(params, calendar, market.for_crossing(rebound.contracts))
            controlled["crossing"] = _with_baselines(params, tried["crossing"])
            addition, tables = _describe_crossing(run, params, tried["crossing"], controlled["crossing"])
        additions.append(addition)

    costs = {}
    for name, one in tried.items():
        with labelled(name):
            costs[name] = _costs(one)
            additions.append(steps.write_costs_report(costs[name], one.contracts.terms))
    tables = {**tables, "costs": costs}

    earnings = {name: one.earnings for name, one in controlled.items()}
    fee_is_assumed = params.instrument is None and params.fee is None
    verdict = steps.judge_study(earnings, rebound.contracts.terms, params.prefer, params.seed, fee_is_assumed)
    if own_columns:
        planned = {name: (one.contracts, one.plan) for name, one in tried.items()}
        verdict, losses = own.judge(params, verdict, own_columns, planned)
        additions.append(steps.write_own_report(own_columns, losses))
        tables = {**tables, "own": losses or run.empty(OwnLosses)}

    to_save = tried[strategy_to_save(load(verdict, Verdict).findings, params.prefer)]
    return Judged(verdict, to_save, controlled["rebound"].profits, controlled["rebound"].placebos, additions, tables)


def unjudged(run: Run, rebound: Traded) -> Judged:
    """The paper's method alone, which the benchmarks time against a plain program."""
    return Judged(Verdict(findings={}), rebound, rebound.profits, run.empty(Placebos), [], {})


def _with_baselines(params: Params, traded: Traded) -> Controlled:
    controlled = strategy.control(params, traded)
    baselines = controls.baselines(params, traded.contracts, traded.tests, traded.tested)
    return controlled._replace(profits=controlled.profits | baselines)


def _costs(traded: Traded) -> DataFrame[Costs]:
    """The model's profit at other sizes of order, latencies and fees."""
    of = traded.contracts
    by_contract = {
        name: steps.vary_costs(of.ticks[name], of.levels[name], test.predictions, of.terms, of.logs[name])
        for name, test in traded.tested.items()
    }
    return steps.pool_costs(by_contract)


def _describe_crossing(run: Run, params: Params, traded: Traded, controlled: Controlled) -> tuple[Report, Tables]:
    """Its part of the report, and its tables, which are named as the rebound's are with `crossing_` in front."""
    shap, profits, placebos = models.explain(traded.tests), controlled.profits, controlled.placebos
    fits, predictions, terms = models.fits_of(traded.trained), traded.predictions, traded.contracts.terms
    report = steps.write_crossing_report(fits, predictions, shap, profits, placebos, traded.trades, terms, params.seed)
    tables = {f"crossing_{name}": one for name, one in strategy.tables(run, traded, shap, profits, placebos).items()}
    return report, tables | {"features": traded.contracts.features}  # which are the rebound's and one more
