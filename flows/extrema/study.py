"""Will price rebound from a recent extreme, and does trading that pay?"""

from tapelab.engine.run import Run, Tables
from tapelab.extrema.params import Params
from tapelab.flows.extrema import controls, market, models, trading
from tapelab.flows.study_flow import study_flow
from tapelab.results import Summary
from tapelab.schemas.extrema import Placebos, Predictions, Selection, Shap, Trades
from tapelab.statistics.findings import Verdict
from tapelab.tasks import extrema as steps


@study_flow("extrema")
def study(run: Run, params: Params) -> Summary:
    """Learn which price levels rebound, trade them on the next contract, and test the profit under real fills."""
    return method(run, params)


def method(run: Run, params: Params, with_controls: bool = True) -> Summary:
    """Select features and tune on one contract, then classify, explain and trade the next. Controls add the verdict."""
    days, accounts = market.read_days(run, params, params.product(), params.start)
    calendar, contracts = market.front_contracts(params, days)

    plan = steps.plan_splits(contracts.levels, calendar, params.min_examples, params.test_from)
    trained = models.train(params, contracts, plan.trainings)
    tests = models.predict(contracts, plan, trained)
    predictions, shap = models.predictions_of(tests), models.explain(tests)
    saved = models.files_to_save(params, contracts, plan, trained)

    tested = trading.by_contract(contracts, tests)
    trades, profits = trading.trade(contracts, tested)
    statistics, chart = trading.backtest(run, contracts, tested, trades, profits, params.capital)

    if with_controls:
        profits |= controls.baselines(params, contracts, tests, tested) | controls.drift(contracts, tested, trades)
        placebos = controls.placebos(params, contracts, tested)
        verdict = steps.judge_study(profits, placebos, predictions, contracts.terms.fills, params.seed)
    else:
        placebos, verdict = run.empty(Placebos), Verdict(findings={})

    report = steps.write_report(
        verdict=verdict,
        calendar=calendar,
        ticks={name: len(ticks) for name, ticks in contracts.ticks.items()},
        sample=next(iter(contracts.ticks.values())),
        levels=contracts.levels,
        fits={name: list(one.fits.values()) for name, one in trained.items()},
        predictions=predictions,
        shap=shap,
        profits=profits,
        placebos=placebos,
        trades=trades,
        statistics=statistics,
        terms=contracts.terms,
        seed=params.seed,
    )
    selection = {f"{name} {size}": part for name, one in trained.items() for size, part in one.selection.items()}
    tables: Tables = {
        "levels": contracts.levels,
        "features": contracts.features,
        "selection": selection or run.empty(Selection),
        "predictions": predictions or run.empty(Predictions),
        "shap": shap or run.empty(Shap),
        "trades": trades or run.empty(Trades),
        "profits": profits,
        "placebos": placebos,
        "statistics": statistics,
    }
    return run.finish(report, tables, accounts, saved, chart)
