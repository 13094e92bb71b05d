"""The paper's full model with clustered errors: against three libraries, and at the paper's 28.9M rows from disk.

The libraries get their design matrix ready-made and cluster only by window; ours starts from the table of scored trades
and also clusters by stock-day. All are warmed up on one stock-day; ours is then the best of 5 calls, and theirs of one.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.rows import Row, figure, speed_up
from benchmarks.timing import best_of, in_own_process
from tapelab.bellwether.regression.ols import estimate
from tapelab.engine.arguments import Parts
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tests.bellwether.scored_trades import clusters, dense_design, scored_day

TARGET, MOST_MB, PAPER_ROWS = 20, 1000, 28_900_000
WINDOW_SIZE, WINDOWS_A_DAY = 289, 200
VENUES = "NABCDHJKMPTQUVXYZ"  # the paper's seventeen


def stock_days(trades: int) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(0)
    for number in range(round(trades / WINDOW_SIZE / WINDOWS_A_DAY)):
        yield scored_day(rng, f"S{number}", 2017 + number % 5, 0, WINDOWS_A_DAY, WINDOW_SIZE, VENUES, number % 8 == 0)


def with_statsmodels(design: pd.DataFrame, outcome: np.ndarray, windows: np.ndarray) -> tuple:
    from statsmodels.regression.linear_model import OLS

    fitted = OLS(outcome, design.to_numpy(), hasconst=True).fit(cov_type="cluster", cov_kwds={"groups": windows})
    return fitted.params, fitted.bse


def with_linearmodels(design: pd.DataFrame, outcome: np.ndarray, windows: np.ndarray) -> tuple:
    from linearmodels import IV2SLS

    fitted = IV2SLS(outcome, design, None, None).fit(cov_type="clustered", clusters=windows, debiased=True)
    return fitted.params, fitted.std_errors


def with_pyfixest(design: pd.DataFrame, outcome: np.ndarray, windows: np.ndarray) -> tuple:
    from pyfixest import feols

    formula = f"y ~ {' + '.join(design.columns[1:])}"
    data = design.assign(y=outcome, window=windows)
    fitted = feols(formula, data, vcov={"CRV1": "window"}, copy_data=False, store_data=False, lean=True)
    return fitted.coef(), fitted.se()


def compare(days: list[pl.DataFrame]) -> tuple[float, dict[str, float], int]:
    """Our seconds, each library's, and the number of terms."""
    ours, table = best_of(lambda: estimate(days, ["full"], ["all"]), repeats=5)
    table, trades = table.drop_nulls("coefficient"), pl.concat(days)
    terms = table["term"].to_list()
    design = pd.DataFrame(dense_design(trades)[terms].to_numpy(float), columns=[f"x{j}" for j in range(len(terms))])
    outcome, windows = trades["influence"].to_numpy().astype(float), clusters(trades, "window").astype(int)
    theirs = {}
    for name, peer in {
        "statsmodels": with_statsmodels,
        "pyfixest": with_pyfixest,
        "linearmodels": with_linearmodels,
    }.items():
        theirs[name], (coefficients, errors) = best_of(partial(peer, design, outcome, windows), 1, warm_up=False)
        np.testing.assert_allclose(table["coefficient"], coefficients, rtol=1e-6, atol=1e-8)
        np.testing.assert_allclose(table["window_error"], errors, rtol=1e-6)
    return ours, theirs, len(terms)


def from_disk(folder: str, refs: dict[str, Ref]) -> int:
    return estimate(Parts(refs, Store(folder).load).values(), ["full"], ["all"])["observations"][0]


def rows(small: bool) -> Iterator[Row]:
    days = list(stock_days(60_000 if small else 1_000_000))
    warm = compare(days[:1])
    ours, theirs, terms = warm if small else compare(days)
    work, peer = f"Clustered regression, {pl.concat(days).height:,} rows × {terms} terms", min(theirs, key=theirs.get)
    yield speed_up(work, ours, f"{peer}, the fastest of {len(theirs)} libraries", theirs[peer], at_least=TARGET)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(str(Path(folder, "store")))
        stored = enumerate(stock_days(60_000 if small else PAPER_ROWS))
        refs = {str(number): store.put_table("cache/influence", day) for number, day in stored}
        seconds, megabytes, fitted = in_own_process(from_disk, store.root, refs)
    yield figure(f"The same on {fitted:,} rows from Parquet", seconds, "s")
    yield figure("Its peak memory", megabytes, "MB", under=MOST_MB)
