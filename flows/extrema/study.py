"""Will price rebound from a recent extreme or cross it, and does trading that pay?"""

from tapelab.engine.arguments import load
from tapelab.engine.graph import labelled
from tapelab.engine.run import Run
from tapelab.extrema.card import strategy_to_save
from tapelab.extrema.params import Params
from tapelab.flows.extrema import controls, crossing, market, models, strategy, trading
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.schemas.extrema import Placebos
from tapelab.statistics.findings import Verdict
from tapelab.tasks import extrema as steps


@study_flow("extrema")
def study(run: Run, params: Params) -> Summary:
    """Learn which price levels rebound or break, trade them on the next contract, and test that under real fills."""
    return method(run, params)


def method(run: Run, params: Params, with_controls: bool = True) -> Summary:
    """Select features and tune on one contract, then classify, explain and trade the next.

    Controls add all that the paper lacks: the crossing strategy, the baselines and the verdict.
    """
    days, accounts = market.read_days(run, params, params.product(), params.start)
    market.recognise_market(run, days, params.product())
    calendar, contracts = market.front_contracts(params, days)

    rebound = strategy.train_and_trade(params, calendar, contracts)
    shap, profits = models.explain(rebound.tests), rebound.profits
    statistics, chart = trading.backtest(run, contracts, rebound.tested, rebound.trades, profits, params.capital)

    tried, additions, tables = {"rebound": rebound}, [], {"features": contracts.features, "statistics": statistics}
    if with_controls:
        controlled = strategy.control(params, rebound)
        profits = controlled.profits | controls.baselines(params, contracts, rebound.tests, rebound.tested)
        placebos, earnings = controlled.placebos, {"rebound": controlled.earnings}
        if params.crossing:
            with labelled("crossing"):
                tried["crossing"] = strategy.train_and_trade(params, calendar, market.for_crossing(contracts))
                controlled = strategy.control(params, tried["crossing"])
                addition, its_tables = crossing.describe(run, params, tried["crossing"], controlled)
            earnings["crossing"], additions, tables = controlled.earnings, [addition], tables | its_tables
            tables["features"] = tried["crossing"].contracts.features
        verdict = steps.judge_study(earnings, contracts.terms, params.prefer, params.seed)
    else:
        placebos, verdict = run.empty(Placebos), Verdict(findings={})

    chosen = tried[strategy_to_save(load(verdict, Verdict).findings, params.prefer)] if with_controls else rebound
    saved = models.files_to_save(params, chosen.contracts, chosen.plan, chosen.trained)
    report = steps.write_report(
        verdict=verdict,
        calendar=calendar,
        ticks={name: len(ticks) for name, ticks in contracts.ticks.items()},
        sample=next(iter(contracts.ticks.values())),
        levels=contracts.levels,
        fits=models.fits_of(rebound.trained),
        predictions=rebound.predictions,
        shap=shap,
        profits=profits,
        placebos=placebos,
        trades=rebound.trades,
        statistics=statistics,
        terms=contracts.terms,
        seed=params.seed,
        additions=additions,
    )
    return run.finish(report, tables | strategy.tables(run, rebound, shap, profits, placebos), accounts, saved, chart)
