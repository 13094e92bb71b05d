"""The sections of the study's report. Each is a list, empty if the input gave nothing to show."""

from collections.abc import Mapping

import polars as pl

from tapelab.chain.features import FAMILY_OF, columns_of
from tapelab.chain.report import model_figures, network_figures, paper
from tapelab.chain.search import TABLE_1, Choice, Hyperparameters
from tapelab.chain.target import Target
from tapelab.report.model import MISSING, Figure, Section, Table, cell
from tapelab.schemas.chain import TRENDS

Tables = Mapping[str, pl.DataFrame]

SHARES = dict.fromkeys(["accuracy", "seed_mean", "seed_min", "seed_max", "precision", "recall", "f1"], ".1%")


def base_to_full(values: Mapping[str, float | None], spec: str) -> str:
    base, full = (cell(values.get(model), spec) for model in ("base", "full"))
    return MISSING if base == MISSING else f"{base} → {full}"


def days_section(tables: Tables, target: Target) -> list[Section]:
    rows = [
        {"span": span, "first": days["date"][0], "last": days["date"][-1], "days": len(days)}
        | {trend: (days["outcome"] == trend).sum() for trend in TRENDS}
        for span, days in (("training", tables["train"]), ("test", tables["test"]))
        if len(days)
    ]
    if not rows:
        return [Section(title="Days", text="No whole day of the input has both a close and the next day’s.")]
    return [Section(title="Days", items=[Table.of(pl.DataFrame(rows), target.sentence())])]


def models_section(tables: Tables, choices: Mapping[str, Choice]) -> list[Section]:
    if not choices:
        return []
    scores = tables["scores"]
    named = pl.col("model").replace({model: model_figures.model_name(model) for model in scores["model"]})
    text = (
        "The base model has the technical and social indicators, and the full model adds the graph’s. Each is the "
        "linear model or XGBoost, whichever did better in the training span. “XGBoost” is the paper’s model, searched "
        "and averaged over its seeds, whether or not it won. “Table 1” is the paper’s parameters on every feature, "
        "with no search. “Walk-forward” refits the chosen model as the test span goes by. A placebo is the full "
        "model’s whole training on network features moved to the wrong days."
    )
    text += " The own model adds your features to all the others." * ("own" in choices)
    items: list[Figure | Table] = [
        Table.of(
            scores.with_columns(named),
            "Scores on the test days. The training majority’s log loss is that of the training class frequencies.",
            SHARES | {"log_loss": ".4f", "auc": ".3f"},
        ),
        Figure.of(
            model_figures.controls(scores, tables["seed_scores"], tables["placebos"]),
            "A dot is one seed, or the linear model; a cross is one placebo. A gap within their spread is noise.",
        ),
    ]
    title = " against ".join(choices).capitalize() if len(choices) > 1 else "The base model"
    return [Section(title=title, text=text, items=[*items])]


def xgboost_section(tables: Tables, choices: Mapping[str, Choice]) -> list[Section]:
    if not choices:
        return []
    models, renamed = list(choices), {f"{model}_xgboost": model for model in choices}
    scores, by_class = (
        tables[name].filter(~pl.col("model").is_in(models)).with_columns(pl.col("model").replace(renamed))
        for name in ("scores", "class_scores")
    )
    items: list[Figure | Table] = [
        Figure.of(
            model_figures.confusion_matrices(by_class, dict(scores.select("model", "accuracy").rows()), models),
            "Test days by outcome and forecast (the paper’s Figure 2A).",
        ),
        Figure.of(model_figures.class_bars(by_class, models), "Precision, recall and F1 (the paper’s Figure 2B)."),
        Table.of(_beside_paper(by_class, models), "Precision and recall beside the paper’s, base → full."),
        Table.of(_hyperparameters(choices), "Chosen by ROC AUC on forward folds, beside the paper’s Table 1."),
    ]
    return [Section(title="The paper’s XGBoost", items=[*items])]


def _beside_paper(by_class: pl.DataFrame, models: list[str]) -> pl.DataFrame:
    rows = []
    for trend, measures in paper.BY_TREND.items():
        ours = by_class if trend == "all" else by_class.filter(outcome=trend)
        for measure, published in measures.items():
            here = {model: ours.filter(model=model)[measure].to_numpy().mean() for model in models}
            rows.append((trend, measure, base_to_full(published, ".0%"), base_to_full(here, ".0%")))
    return pl.DataFrame(rows, schema=["trend", "measure", "the paper", "this run"], orient="row")


def _hyperparameters(choices: Mapping[str, Choice]) -> pl.DataFrame:
    settings = {model: choice.hyperparameters for model, choice in choices.items()}
    settings |= {f"paper’s {model}": published for model, published in TABLE_1.items()}
    values = {name: [float(value) for _, value in one] for name, one in settings.items()}
    return pl.DataFrame({"parameter": list(Hyperparameters.model_fields)} | values)


def importance_section(tables: Tables, choices: Mapping[str, Choice]) -> list[Section]:
    if not choices:
        return []
    title = f"What the {list(choices)[-1]} XGBoost model uses"
    if not tables["importance"]["weight"].sum():
        return [Section(title=title, text="Nothing: no tree found a split in the training days.")]
    section = Section(
        title=title,
        text="A model ranks its features even when it forecasts nothing, so read these after the verdict.",
        items=[
            Figure.of(
                model_figures.importance_bars(tables["importance"]),
                "The paper’s Figures 5 to 9, and SHAP. Permutation and SHAP are measured on the test days.",
            ),
            Figure.of(
                model_figures.family_bars(tables["family_shap"]),
                "SHAP summed within each family that has a selected feature.",
            ),
        ],
    )
    return [section]


def correlations_section(tables: Tables, choices: Mapping[str, Choice]) -> list[Section]:
    correlations = tables["correlations"]
    if correlations.is_empty():
        return []
    sets = {"All indicators (the paper’s Figure 1A).": list({*correlations["first"], *correlations["second"]})}
    if choices:
        model = "full" if "full" in choices else "base"
        sets[f"Those that the {model} XGBoost model selected (the paper’s Figure 1B)."] = choices[model].features
    text = (
        "Series that trend look correlated by chance, so the paper’s test of levels is shown beside a test of daily "
        "changes that allows for their autocorrelation and for the number of pairs. A thicker line is a larger |r|."
    )
    figures = [Figure.of(network_figures.correlation_network(correlations, one), name) for name, one in sets.items()]
    return [Section(title="How the indicators relate", text=text, items=[*figures])]


def slices_section(tables: Tables) -> list[Section]:
    slices, tests = tables["slices"], tables["slice_correlations"]
    if slices.is_empty():
        return []
    section = Section(
        title="Dynamic time slices",
        text=f"Each of the {len(slices):,} slices is as wide as makes its pairs of sender and receiver most like the "
        f"previous slice’s; {slices['restart'].sum()} began afresh. The scan looks ahead, so no forecast uses it.",
        items=[
            Figure.of(
                network_figures.slices_and_price(slices, tables["indicators"]),
                "Each slice’s transactions, and its similarity to the one before (the paper’s Figure 4).",
            )
        ],
    )
    if len(tests):
        caption = "Pearson correlations with a slice’s mean close. A shared trend can fake those of levels."
        section.items.append(Table.of(tests, caption, {"r": "+.2f", "p_value": ".2g"}))
    section.items.append(Table.of(slices.drop("start_day", "end_day"), "The slices; “end” is the day after.", limit=12))
    return [section]


def indicators_section(tables: Tables, choices: Mapping[str, Choice]) -> list[Section]:
    days = tables["indicators"].select(pl.col([*FAMILY_OF, *columns_of("own", tables["indicators"])]).cast(pl.Float64))
    rows = [
        {
            "indicator": one.name,
            "family": FAMILY_OF.get(one.name, "own"),
            "days": one.count(),
            "missing": one.null_count(),
        }
        | {"least": one.min(), "median": one.median(), "greatest": one.max()}
        | {f"in_{model}": one.name in choice.features for model, choice in choices.items()}
        for one in days
        if one.count()
    ]
    caption = "Their values, and which XGBoost selected in the training span. A day with a missing value is modelled."
    return (
        [Section(title="The indicators", items=[Table.of(pl.DataFrame(rows), caption, limit=len(rows))])]
        if rows
        else []
    )
