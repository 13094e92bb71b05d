"""The chain paper as one script: pandas, igraph, TA-Lib, SciPy, scikit-learn, XGBoost and shap, with no controls.

It holds one file of transactions at a time, each of whole days, and keeps addresses and pairs as integers.
"""

from itertools import combinations
from pathlib import Path

import igraph
import numpy as np
import pandas as pd
import shap
from matplotlib.figure import Figure
from scipy import stats
from sklearn.feature_selection import SelectFromModel
from sklearn.inspection import permutation_importance
from sklearn.metrics import ConfusionMatrixDisplay, classification_report, log_loss
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from tests.chain.references import technical

SHARED = {"colsample_bytree": 0.5, "min_child_weight": 13, "subsample": 0.5, "max_bin": 32, "n_jobs": 1}
GRID = [
    {"n_estimators": [50, 100], "learning_rate": [0.01, 0.05], "max_depth": [depth], "gamma": [gamma]}
    for depth, gamma in ((3, 0.08), (5, 0.05))
]
SEEDS = range(5)


def read_days(folder):
    for path in sorted(Path(folder).glob("*.csv")):
        rows = pd.read_csv(path, engine="pyarrow", usecols=["hash", "from_address", "to_address", "block_timestamp"])
        rows = rows.drop_duplicates("hash")
        yield from rows.groupby(pd.to_datetime(rows["block_timestamp"], unit="s").dt.normalize())


def graph_properties(links):
    ends, nodes = pd.factorize(links[["sender", "receiver"]].to_numpy().ravel())
    weights = {"weight": links["count"].tolist()}
    directed = igraph.Graph(len(nodes), ends.reshape(-1, 2).tolist(), directed=True, edge_attrs=weights)
    graph = directed.as_undirected(combine_edges="sum")
    degree, neighbours = np.array(graph.degree()), np.array(graph.knn()[0])
    clustering = np.array(graph.transitivity_local_undirected(mode="zero"))
    pagerank = np.array(directed.pagerank(weights="weight"))
    communities, largest = graph.community_multilevel("weight"), max(graph.connected_components().sizes())
    return {
        "nodes": len(nodes),
        "links": len(links),
        "degree_mean": degree.mean(),
        "degree_std": degree.std(),
        "neighbour_degree_mean": neighbours.mean(),
        "neighbour_degree_std": neighbours.std(),
        "degree_slope": np.polyfit(*np.log(np.unique(degree, return_counts=True)), 1)[0],
        "assortativity": graph.assortativity_degree(directed=False),
        "clustering": clustering.mean(),
        "clustering_std": clustering.std(),
        "modularity": communities.modularity,
        "communities": len(communities),
        "reciprocity": directed.reciprocity(),
        "pagerank_mean": pagerank.mean(),
        "pagerank_std": pagerank.std(),
        "lcc_nodes": largest,
        "lcc_share": largest / len(nodes),
    }, nodes


def daily_graphs(folder):
    """The properties, each day's pairs, and the count of transactions. The last day is unfinished."""
    numbers, seen, rows, pairs, count = {}, set(), {}, [], 0
    for day, transactions in read_days(folder):
        codes, names = pd.factorize(pd.concat([transactions["from_address"], transactions["to_address"]]).str.lower())
        number = np.array([numbers.setdefault(name, len(numbers) + 1) for name in names.tolist()] + [0])
        sender, receiver = number[codes].reshape(2, -1)  # 0 is no receiver: a contract's creation
        links = pd.DataFrame({"sender": sender, "receiver": receiver}).value_counts(sort=False).reset_index()
        pairs.append((links["sender"] * 2**32 + links["receiver"]).to_numpy())
        rows[day], nodes = graph_properties(links[(links["sender"] != links["receiver"]) & (links["receiver"] > 0)])
        seen.update(nodes.tolist())
        rows[day]["active_ratio"] = len(nodes) / len(seen)
        count += len(transactions)
    return pd.DataFrame.from_dict(rows, orient="index")[:-1], pairs[:-1], count


def time_slices(pairs):
    """Darst et al. 2016, with each interval's pairs as a mask."""
    codes, distinct = pd.factorize(np.concatenate(pairs))
    edges = np.cumsum([0, *map(len, pairs)])

    def mask(first, end):
        held = np.zeros(len(distinct), bool)
        held[codes[edges[first] : edges[end]]] = True
        return held

    def afresh(start):
        for width in range(1, (len(pairs) - start) // 2 + 1):
            one, other = mask(start, start + width), mask(start + width, start + 2 * width)
            yield np.count_nonzero(one & other) / np.count_nonzero(one | other)

    def against(previous, start):
        before, held = mask(previous, start), np.zeros(len(distinct), bool)
        shared, either = 0, np.count_nonzero(before)
        for day in range(start, len(pairs)):
            today = codes[edges[day] : edges[day + 1]]
            new = today[~held[today]]
            held[new] = True
            common = np.count_nonzero(before[new])
            shared, either = shared + common, either + len(new) - common
            yield shared / either

    def scan(similarities, previous_width):
        scores, best, stopped = [], 0, False
        for width, score in enumerate(similarities, 1):
            scores.append(score)
            best = width if not best or score >= scores[best - 1] else best
            if stopped := width > 10 and width > best + 25 * max(best, previous_width):
                break
        if not scores:
            return 0, 0, False
        level = abs(scores[len(scores) // 2] - scores[-1]) <= 0.01 * scores[-1]
        return best, scores[best - 1], scores[-1] >= 0.95 * scores[best - 1] and (stopped or level)

    slices, start = [], 0
    width, score, _ = scan(afresh(0), 0)
    while width:
        slices.append({"start": start, "end": start + width, "jaccard": score})
        start += width
        width, score, plateau = scan(against(start - width, start), width)
        if plateau:
            width, score, _ = scan(afresh(start), 0)
    return pd.DataFrame(slices)


def correlations(table):
    rows = []
    for of, values in (("levels", table), ("changes", table.diff())):
        r, known = values.corr(), values.notna().astype(int)
        sizes = known.T @ known
        rows += [(of, a, b, r.at[a, b], sizes.at[a, b]) for a, b in combinations(table, 2)]
    tests = pd.DataFrame(rows, columns=["of", "first", "second", "r", "size"]).dropna()
    half = tests["size"] / 2 - 1
    tests["p"] = np.minimum(2 * stats.beta.cdf(-tests["r"].abs(), half, half, loc=-1, scale=2), 1)
    changes = tests["of"] == "changes"
    tests.loc[changes, "p"] = stats.false_discovery_control(tests.loc[changes, "p"])
    return tests


def train(x, y):
    """The grid, then the number of features, then a model for each seed."""
    folds = {"cv": TimeSeriesSplit(3), "scoring": "roc_auc_ovr", "refit": False, "n_jobs": 1}
    grid = GridSearchCV(XGBClassifier(**SHARED), GRID, **folds).fit(x, y)
    best = XGBClassifier(**SHARED, **grid.best_params_, importance_type="total_gain")
    selecting = make_pipeline(SelectFromModel(best, threshold=-np.inf), best)
    counts = GridSearchCV(selecting, {"selectfrommodel__max_features": [5, 15]}, **folds).fit(x, y)
    if counts.best_score_ >= grid.best_score_:
        x = x.loc[:, selecting.set_params(**counts.best_params_)[0].fit(x, y).get_support()]
    return [XGBClassifier(**SHARED, **grid.best_params_, random_state=seed).fit(x, y) for seed in SEEDS]


def explain(models, x, y):
    effects = np.mean([shap.TreeExplainer(model).shap_values(x) for model in models], axis=0)
    shuffled = [permutation_importance(model, x, y, n_repeats=20).importances_mean for model in models]
    importance = {
        kind: pd.DataFrame([model.get_booster().get_score(importance_type=kind) for model in models], columns=x.columns)
        for kind in ("gain", "cover", "weight", "total_gain")
    }
    means = pd.DataFrame({kind: scores.fillna(0).mean() for kind, scores in importance.items()})
    return means.assign(permutation=np.mean(shuffled, axis=0), shap=np.abs(effects).mean(axis=(0, 2))), effects


def panels(rows, columns):
    figure = Figure(figsize=(8, 4 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def draw_correlations(tests, names, path):
    figure, axes = panels(1, 2)
    place = pd.Series(np.exp(2j * np.pi * np.arange(len(names)) / len(names)), names)
    links = tests[(tests["p"] < 0.05) & tests["first"].isin(names) & tests["second"].isin(names)]
    for one, (_, pairs) in zip(axes, links.groupby("of"), strict=False):
        ends = np.array([place[pairs["first"]], place[pairs["second"]]])
        one.plot(ends.real, ends.imag, color="grey", linewidth=0.5)
        for name, point in place.items():
            one.text(point.real, point.imag, name, fontsize=6)
    figure.savefig(path, dpi=130)


def run(fields: dict, out: Path) -> dict[str, float]:
    out.mkdir(parents=True, exist_ok=True)
    prices, social = (pd.read_csv(fields[name][0], index_col="date", parse_dates=True) for name in ("prices", "social"))
    network, pairs, transactions = daily_graphs(fields["transactions"][0])
    slices = time_slices(pairs)
    slices["close"] = [prices["close"].iloc[start:end].mean() for start, end in slices[["start", "end"]].to_numpy()]
    families = {"technical": technical(prices), "social": 100 * social.pct_change().add_suffix("_change")}
    table = pd.concat([*families.values(), network], axis=1).loc[network.index]
    tests = correlations(table)

    move = np.log(prices["close"]).diff().shift(-1).loc[table.index]
    trend, cut = np.digitize(move, [-0.01, 0.01]), len(table) - round(0.22 * len(table))
    found = table.mean().to_dict() | {"transactions": transactions, "days_train": cut, "days_test": len(table) - cut}
    (matrices, matrix_axes), (bars, bar_axes) = panels(1, 2), panels(1, 2)
    for number, (name, x) in enumerate((("base", table.drop(columns=network.columns)), ("full", table))):
        models = train(x[:cut], trend[:cut])
        test, truth = x[cut:][models[0].feature_names_in_], trend[cut:]
        chances = [model.predict_proba(test) for model in models]
        said = np.mean(chances, axis=0).argmax(axis=1)
        found[f"{name}_log_loss"] = np.mean([log_loss(truth, one, labels=[0, 1, 2]) for one in chances])
        scores = pd.DataFrame(classification_report(truth, said, output_dict=True, zero_division=0))
        scores.to_csv(out / f"{name}_scores.csv")
        scores.iloc[:3, :3].plot.bar(ax=bar_axes[number])
        ConfusionMatrixDisplay.from_predictions(truth, said, ax=matrix_axes[number], colorbar=False)
    importance, effects = explain(models, test, truth)
    by_family = {
        name: np.abs(effects[:, test.columns.isin(frame.columns)].sum(axis=1)).mean(axis=0)
        for name, frame in (families | {"network": network}).items()
    }

    (ranks, rank_axes), (sums, sum_axes), (sliced, slice_axes) = panels(3, 2), panels(1, 1), panels(2, 1)
    for measure, axes in zip(importance, rank_axes, strict=True):
        importance[measure].sort_values().plot.barh(ax=axes, title=measure)
    pd.DataFrame(by_family).plot.bar(ax=sum_axes[0])
    slices.plot("start", ["jaccard", "close"], subplots=True, ax=slice_axes, drawstyle="steps-post")
    for name, figure in {"confusion": matrices, "scores": bars, "ranks": ranks, "shap": sums, "slices": sliced}.items():
        figure.savefig(out / f"{name}.png", dpi=130)
    draw_correlations(tests, table.columns, out / "all.png")
    draw_correlations(tests, test.columns, out / "selected.png")
    for name, frame in {"indicators": table, "slices": slices, "correlations": tests, "importance": importance}.items():
        frame.to_parquet(out / f"{name}.parquet")
    for seed, model in enumerate(models):
        model.save_model(out / f"full-{seed}.ubj")
    return found | {"slices": len(slices), "jaccard": slices["jaccard"].mean()}
