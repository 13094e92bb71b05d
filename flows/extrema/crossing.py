"""The other side of the trade: a stop entry through the level, with models and controls of its own."""

from tapelab.engine.run import Run, Tables
from tapelab.extrema.params import Params
from tapelab.flows.extrema import controls, models, strategy
from tapelab.report.model import Report
from tapelab.tasks import extrema as steps


def describe(
    run: Run, params: Params, traded: strategy.Traded, controlled: strategy.Controlled
) -> tuple[Report, Tables]:
    """Its part of the report, and its tables, which are named as the rebound's are with `crossing_` in front."""
    shap, placebos, terms = models.explain(traded.tests), controlled.placebos, traded.contracts.terms
    profits = controlled.profits | controls.baselines(params, traded.contracts, traded.tests, traded.tested)
    fits = models.fits_of(traded.trained)
    report = steps.write_crossing_report(
        fits, traded.predictions, shap, profits, placebos, traded.trades, terms, params.seed
    )
    tables = strategy.tables(run, traded, shap, profits, placebos)
    return report, {f"crossing_{name}": table for name, table in tables.items()}
