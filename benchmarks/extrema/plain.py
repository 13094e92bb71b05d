"""The extrema study as one plain script, with pandas, SciPy, scikit-learn, CatBoost, shap and backtesting.py.

It reads Databento's `tbbo` exports of ES, searches as much as the quick preset does, and has no controls. Its levels,
features and backtest are the tests' references.
"""

import warnings
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from matplotlib import pyplot as plt
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from tests.extrema.plain import backtest, looped_features, sliding_levels

ES = SimpleNamespace(tick_size=0.25, point_value=50, fee=4.2)
LEVELS = SimpleNamespace(window=500, min_width=100, max_width=400, approach=2, stop=3, rebound_sizes=range(5, 16, 2))
FEATURES = SimpleNamespace(offsets=10, long_window=237, short_window=21)
MODEL = {"border_count": 16, "auto_class_weights": "Balanced", "leaf_estimation_iterations": 10, "random_seed": 0}
MODEL |= {"boosting_type": "Plain", "verbose": False, "allow_writing_files": False}
RANKER = {"depth": 3, "iterations": 30, "learning_rate": 0.1, "bootstrap_type": "No", "random_strength": 0}
GRID = {"depth": [3, 5], "iterations": [25, 50], "l2_leaf_reg": [4], "learning_rate": [0.03, 0.3]}
GRID |= {"has_time": [True, False]}
FOLDS = TimeSeriesSplit(3)
COLUMNS = ["ts_event", "symbol", "price", "size", "side", "bid_sz_00", "ask_sz_00"]


class Contract(NamedTuple):
    ticks: pd.DataFrame
    levels: pd.DataFrame
    features: pd.DataFrame


class Fitted(NamedTuple):
    model: CatBoostClassifier
    threshold: float
    profit: float  # in the folds, in price steps


def run(fields: dict[str, Any], out: Path) -> dict[str, float]:
    out.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    contracts = {}
    for name, ticks in read_ticks(fields["ticks"]).items():
        levels = sliding_levels(ticks["price"].to_numpy(), LEVELS)
        contracts[name] = Contract(ticks, levels, looped_features(ticks, levels, FEATURES))
    models = {name: {size: fit(one, size) for size in LEVELS.rebound_sizes} for name, one in contracts.items()}
    best = {name: max(fits, key=lambda size: fits[size].profit) for name, fits in models.items()}

    predictions, results, shap_values = [], {}, []
    for before, name in pairwise(contracts):
        ticks, _, features = contracts[name]
        prices = pd.Series(ticks["price"].to_numpy() * ES.tick_size, ticks["time"].dt.tz_localize(None))
        for size, fitted in models[before].items():
            decided = decide(fitted, contracts[name], size).assign(contract=name)
            predictions.append(decided)
            test = backtest(prices, decided[decided["take"]], ES, LEVELS.stop, 100_000)
            with warnings.catch_warnings(action="ignore"):
                results[name, size] = test.run()
                if size == best[before]:
                    test.plot(filename=str(out / f"backtest-{name}.html"), open_browser=False)
                    shap_values.append(explain(fitted.model, features.loc[decided["peak"]], out / f"shap-{name}"))

    decided, levels = pd.concat(predictions), pd.concat({name: one.levels for name, one in contracts.items()})
    tables = {"levels": levels, "predictions": decided, "shap": pd.concat(shap_values)}
    tables["features"] = pd.concat({name: one.features for name, one in contracts.items()})
    tables["trades"] = pd.concat({key: result["_trades"] for key, result in results.items()})
    for name, table in tables.items():
        table.to_parquet(out / f"{name}.parquet")
    pd.DataFrame(results).filter(regex="^[^_]", axis=0).to_html(out / "statistics.html")
    last = list(contracts)[-1]
    models[last][best[last]].model.save_model(str(out / "model.cbm"))
    draw(next(iter(contracts.values())), levels, settled(decided), tables["trades"], out)

    largest, tested = (table.query("rebound_size == 15") for table in (levels, settled(decided)))
    return {
        "ticks": sum(len(one.ticks) for one in contracts.values()),
        "levels": len(largest),
        "approaches": int(largest["approached"].count()),
        "touches": int(largest["touched"].count()),
        "rebounds": int((largest["outcome"] == "rebound").sum()),
        "test_touches": len(tested),
        "planted_feature_first": float(tables["shap"].fillna(0).abs().mean().idxmax() == "PL8_0"),
        "precision": float(tested.query("probability > 0.5")["rebound"].mean()),
        "profit_on_touch": float(sum(results[b, best[a]]["_trades"]["PnL"].sum() for a, b in pairwise(contracts))),
    }


def read_ticks(patterns: list[str]) -> dict[str, pd.DataFrame]:
    """The ticks of each contract, on the days after it led in volume."""
    trades = pd.concat(
        (
            pd.read_parquet(path, columns=COLUMNS)
            if path.suffix == ".parquet"
            else pd.read_csv(path, usecols=COLUMNS, engine="pyarrow")
            for pattern in map(Path, patterns)
            for path in sorted(pattern.parent.glob(pattern.name))
        ),
        ignore_index=True,
    )
    opened = trades["ts_event"].dt.tz_convert("America/Chicago").dt.tz_localize(None) + pd.Timedelta(hours=7)
    trades["day"] = opened.dt.floor("D")
    volume = trades.groupby(["day", "symbol"])["size"].sum().unstack()
    front = volume.shift().fillna(0).where(volume.notna()).idxmax(axis=1)
    return {
        name: to_ticks(trades[(trades["symbol"] == name) & trades["day"].isin(front.index[front == name])])
        for name in front.unique()
    }


def to_ticks(trades: pd.DataFrame) -> pd.DataFrame:
    sold, bought = trades["side"] == "A", trades["side"] == "B"
    rows = trades.assign(sold=sold, bought=bought, sales=trades["size"] * sold, buys=trades["size"] * bought)
    ticks = rows.groupby(rows["price"].diff().ne(0).cumsum()).agg(
        time=("ts_event", "first"),
        price=("price", "first"),
        bid_volume=("sales", "sum"),
        ask_volume=("buys", "sum"),
        bid_trades=("sold", "sum"),
        ask_trades=("bought", "sum"),
        bid_max_size=("bid_sz_00", "max"),
        ask_max_size=("ask_sz_00", "max"),
    )
    return ticks.assign(price=(ticks["price"] / ES.tick_size).round().astype(int)).reset_index(drop=True)


def settled(levels: pd.DataFrame) -> pd.DataFrame:
    return levels[levels["outcome"].isin(["rebound", "crossing"])].assign(rebound=lambda x: x["outcome"] == "rebound")


def precision(rebound: np.ndarray, predicted: np.ndarray) -> float:
    return (rebound * predicted).sum() / max(predicted.sum(), 0.1 * len(rebound))


def fit(contract: Contract, size: int) -> Fitted:
    touches = settled(contract.levels.query("rebound_size == @size")).sort_values(["approached", "peak"])
    x, y = contract.features.loc[touches["peak"]], touches["rebound"].to_numpy(int)
    x = x[eliminate(x.loc[:, x.nunique(dropna=False) > 1], y)]
    search = GridSearchCV(CatBoostClassifier(**MODEL), GRID, cv=FOLDS, scoring=make_scorer(precision)).fit(x, y)
    chance = np.concatenate(
        [clone(search.best_estimator_).fit(x.iloc[a], y[a]).predict_proba(x.iloc[b])[:, 1] for a, b in FOLDS.split(x)]
    )
    steps = np.where(y[-len(chance) :], size, -LEVELS.stop) - ES.fee / (ES.tick_size * ES.point_value)
    earned = {one: steps[chance > one].sum() for one in (0.5, 0.55, 0.6, 0.65, 0.7)}
    return Fitted(search.best_estimator_, *max(earned.items(), key=lambda item: item[1]))


def eliminate(x: pd.DataFrame, y: np.ndarray) -> list[str]:
    """As RFECV, which cannot drop 60% of the features that remain in each round."""

    def rounds(rows: np.ndarray, fewest: int = 3) -> Any:
        kept = list(x.columns)
        while True:
            model = CatBoostClassifier(**MODEL, **RANKER).fit(x.iloc[rows][kept], y[rows])
            yield model
            if len(kept) <= fewest:
                return
            count = max(len(kept) - int(0.6 * len(kept)), fewest)
            kept = [kept[at] for at in np.sort(np.argsort(model.feature_importances_, kind="stable")[-count:])]

    scores: dict[int, float] = defaultdict(float)
    for train, test in FOLDS.split(x):
        for model in rounds(train):
            scores[len(model.feature_names_)] += precision(y[test], model.predict(x.iloc[test][model.feature_names_]))
    *_, model = rounds(np.arange(len(x)), max(sorted(scores), key=scores.__getitem__))
    return model.feature_names_


def decide(fitted: Fitted, contract: Contract, size: int) -> pd.DataFrame:
    approaches = contract.levels.query("rebound_size == @size").dropna(subset="approached")
    chance = fitted.model.predict_proba(contract.features.loc[approaches["peak"], fitted.model.feature_names_])[:, 1]
    price = contract.ticks["price"].to_numpy()[approaches["peak"]] * ES.tick_size
    return approaches.assign(probability=chance, take=chance > fitted.threshold, price=price)


def explain(model: CatBoostClassifier, features: pd.DataFrame, stem: Path) -> pd.DataFrame:
    import shap  # here, since the tests that import this script do without it

    x, explainer = features[model.feature_names_], shap.TreeExplainer(model)
    values = explainer.shap_values(x)
    shap.summary_plot(values, x, max_display=12, show=False)
    save(f"{stem}-summary.png")
    strongest = np.argsort(-np.abs(values).max(axis=1))[:25]
    shap.decision_plot(explainer.expected_value, values[strongest], x.iloc[strongest], link="logit", show=False)
    save(f"{stem}-paths.png")
    return pd.DataFrame(values, x.index, x.columns)


def draw(first: Contract, levels: pd.DataFrame, touches: pd.DataFrame, trades: pd.DataFrame, out: Path) -> None:
    sample = first.ticks["price"][:2500] * ES.tick_size
    sample.plot().plot(sample[first.levels.query("peak < 2500")["peak"]], "o")
    save(out / "levels.png")
    levels.query("outcome == 'rebound'").groupby(level=0)["rebound_size"].value_counts().unstack().plot(marker="o")
    save(out / "rebounds.png")
    curves = {
        one: touches[touches["probability"] > one].groupby("rebound_size")["rebound"].mean()
        for one in np.arange(0.2, 0.91, 0.025)
    }
    pd.DataFrame(curves).T.plot(subplots=True, layout=(2, 3))
    save(out / "thresholds.png")
    taken = touches[touches["take"]].pivot_table("rebound", "contract", "rebound_size")
    taken.plot(subplots=True, layout=(2, 3), marker="o")
    save(out / "precision.png")
    days = trades["ExitTime"].dt.floor("D")
    daily = trades.groupby([days, trades.index.get_level_values(1)])["PnL"].sum().unstack(fill_value=0)
    _, (above, below) = plt.subplots(2, sharex=True)
    daily.cumsum().plot(ax=above)
    (daily.rolling(5).mean() / daily.rolling(5).std() * 252**0.5).plot(ax=below)
    save(out / "profit.png")


def save(path: Path | str) -> None:
    plt.savefig(path, dpi=130)
    plt.close("all")
