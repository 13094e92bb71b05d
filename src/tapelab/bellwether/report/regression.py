"""The report's section on the regressions: the paper's Tables 9 to 14, equation 1 and Figures 6 to 11."""

import numpy as np
import polars as pl

from tapelab.bellwether.regression.terms import SAMPLES, reference_venue
from tapelab.bellwether.report.tables import TITLES, printed_table
from tapelab.bellwether.stock_market import US_STOCKS, StockMarket, alphabetical, venue_names
from tapelab.report.model import Figure, Link, Section, Table
from tapelab.report.style import COLOURS, GREY, new_figure, styled
from tapelab.schemas.bellwether import Coefficients
from tapelab.schemas.table import DataFrame

PLOTS = {
    "trades’ attributes and sizes (the paper’s Figure 6)": ["attribute", "size"],
    "years (the paper’s Figure 7)": ["year"],
    "size × year (the paper’s Figure 8)": ["size × year"],
    "venues (the paper’s Figures 9 to 11)": ["venue"],
}
EXPORTS = {"CSV": "csv", "LaTeX": "tex"}
YEARLY = ("size_by_year", "gap_by_year")  # with one year they repeat the model before them


@styled
def regression_section(
    coefficients: DataFrame[Coefficients], influence_split: str, market: StockMarket = US_STOCKS
) -> Section:
    full = coefficients.filter(pl.col("dropped").is_null(), model="full")
    one_year = "year" not in coefficients["group"]
    items: list[Figure | Table | Link] = [
        _plot(terms, subject)
        for subject, groups in PLOTS.items()
        if (terms := full.filter(pl.col("group").is_in(groups))).height
    ]
    for model, title in TITLES.items():
        if model in coefficients["model"] and not (one_year and model in YEARLY):
            items.append(Table.of(printed_table(coefficients, model), f"{title}.", limit=500))
            items += [Link(caption=f"As {kind}", file=f"regressions/{model}.{end}") for kind, end in EXPORTS.items()]
    venues = alphabetical(market.venues)
    reference = venue_names(venues)[reference_venue(venues)]
    text = (
        f"Least squares of influence × 1000 on every trade of the {influence_split} windows, with no sampling. Time of "
        "day runs from 0 at the open to 1 at the usual close; the gap is log(1 + nanoseconds of trading since the "
        f"previous trade); price is in {market.currency} and size in shares. The references are a size of exactly 100, "
        f"the first year and the venue {reference} (the paper’s Tables 4 and 6). "
        "A term that is empty, or collinear with those above it, is dropped and says so. "
        "Where a reference has no trade, the size or venue marked collinear is the reference instead. One "
        "model adds the sale conditions, of which the odd lot is collinear where it marks just the sizes under 100.\n\n"
        "In brackets is the larger of the errors clustered by window and by stock-day. Stars mark p below 0.05, 0.01 "
        "and 0.001, with one degree of freedom fewer than the stock-days that hold the term. Beside each estimate is "
        "its range over networks trained from different seeds, which the errors do not cover."
    )
    if one_year:
        text += " The scored trades lie in one year, so the paper’s Tables 11 and 12 and Figures 7 and 8 add nothing."
    return Section(title="Regressions", text=text, items=items)


def _plot(rows: pl.DataFrame, subject: str) -> Figure:
    terms = rows["term"].unique(maintain_order=True).to_list()
    samples = [sample for sample in SAMPLES if sample in rows["sample"]]  # a network may always predict one way
    figure, (panels,) = new_figure(1, len(samples), height=1.1 + 0.24 * len(terms), sharey=True, squeeze=False)
    for axes, sample in zip(panels, samples, strict=True):
        fitted = rows.filter(sample=sample)
        places = np.array([terms.index(term) for term in fitted["term"]])
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.hlines(places, fitted["seed_min"].to_numpy(), fitted["seed_max"].to_numpy(), "#d1d5db", linewidth=7)
        axes.hlines(places, fitted["low"].to_numpy(), fitted["high"].to_numpy(), COLOURS[0])
        axes.scatter(fitted["coefficient"], places, 14, COLOURS[0], zorder=3)
        axes.set(title=sample.capitalize(), xlabel="Coefficient (influence × 1000)")
        axes.locator_params(axis="x", nbins=4)
    panels[0].set_yticks(range(len(terms)), terms, parse_math=False)
    panels[0].set_ylim(len(terms) - 0.4, -0.6)
    return Figure.of(figure, f"The full model: {subject}. Thin: 95% interval. Thick: range over seeds.")
