"""Will price rebound from a recent extreme or cross it, and does trading that pay?"""

from tapelab.engine.run import Run, Tables
from tapelab.extrema.params import Params
from tapelab.flows.extrema import judging, market, models, own, strategy, trading
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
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
    contracts, own_columns = own.add_features(params, contracts)

    rebound = strategy.train_and_trade(params, calendar, contracts)
    shap, trades = models.explain(rebound.tests), rebound.trades
    statistics, chart = trading.backtest(run, contracts, rebound.tested, trades, rebound.profits, params.capital)

    judged = (
        judging.judge(run, params, calendar, rebound, own_columns) if with_controls else judging.unjudged(run, rebound)
    )
    chosen = judged.to_save
    saved = models.files_to_save(params, chosen.contracts, chosen.plan, chosen.trained, own_columns)

    report = steps.write_report(
        verdict=judged.verdict,
        calendar=calendar,
        ticks={name: len(ticks) for name, ticks in contracts.ticks.items()},
        sample=next(iter(contracts.ticks.values())),
        levels=contracts.levels,
        fits=models.fits_of(rebound.trained),
        predictions=rebound.predictions,
        shap=shap,
        profits=judged.profits,
        placebos=judged.placebos,
        trades=trades,
        statistics=statistics,
        terms=contracts.terms,
        seed=params.seed,
        additions=judged.additions,
    )
    tables: Tables = {
        "features": contracts.features,
        **strategy.tables(run, rebound, shap, judged.profits, judged.placebos),
        "statistics": statistics,
        **judged.tables,
    }
    return run.finish(report, tables, accounts, saved, chart)
