"""The paper's full model with clustered errors: against three libraries, and at the paper's 28.9M rows from disk.

python -m benchmarks.bellwether.regression [--rows 1000000] [--paper-rows 28900000]

Needs statsmodels and pyfixest. The libraries get their design matrix ready-made and cluster only by window; ours
starts from the table of scored trades and also clusters by stock-day.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.timing import best_of, in_own_process, show
from tapelab.bellwether.regression.ols import estimate, regress
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tapelab.tasks.arguments import Parts
from tests.bellwether.scored_trades import clusters, dense_design, scored_day

TARGET, MOST_MB = 20, 1000
WINDOW_SIZE, WINDOWS_A_DAY = 289, 200
VENUES = "NABCDHJKMPTQUVXYZ"  # the paper's seventeen


def stock_days(rows: int) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(0)
    for number in range(round(rows / WINDOW_SIZE / WINDOWS_A_DAY)):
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


def compare(rows: int) -> None:
    days = list(stock_days(rows))
    ours, table = best_of(lambda: estimate(days, ["full"], ["all"]), repeats=5)
    table, trades = table.drop_nulls("coefficient"), pl.concat(days)
    terms = table["term"].to_list()
    design = pd.DataFrame(dense_design(trades)[terms].to_numpy(float), columns=[f"x{j}" for j in range(len(terms))])
    outcome, windows = trades["influence"].to_numpy().astype(float), clusters(trades, "window").astype(int)
    for peer in (with_statsmodels, with_pyfixest, with_linearmodels):
        theirs, (coefficients, errors) = best_of(lambda peer=peer: peer(design, outcome, windows), 2, warm_up=False)
        np.testing.assert_allclose(table["coefficient"], coefficients, rtol=1e-6, atol=1e-8)
        np.testing.assert_allclose(table["window_error"], errors, rtol=1e-6)
        task = f"Clustered regression, {trades.height:,} rows × {len(terms)} terms"
        show(task, ours, peer.__name__.removeprefix("with_"), theirs, TARGET)


def from_disk(folder: str, refs: dict[str, Ref], every_model: bool) -> int:
    parts = Parts(Store(folder), refs)
    table = regress(parts).estimates if every_model else estimate(parts.values(), ["full"], ["all"])
    return table["observations"][0]


def at_the_papers_size(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = str(Path(folder, "store"))
        store = Store(root)
        store.open()
        refs = {str(number): store.put_table("cache/influence", day) for number, day in enumerate(stock_days(rows))}
        for what, every_model in {"The full model": False, "All 7 models in 3 samples": True}.items():
            seconds, megabytes, fitted = in_own_process(from_disk, root, refs, every_model)
            missed = "" if megabytes < MOST_MB else f" (missed: {MOST_MB:,} MB)"
            print(f"{what}, {fitted:,} rows from Parquet: {seconds:.1f} s, peak memory {megabytes:.0f} MB{missed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--paper-rows", type=int, default=28_900_000)
    options = parser.parse_args()
    compare(options.rows)
    at_the_papers_size(options.paper_rows)


if __name__ == "__main__":
    main()
