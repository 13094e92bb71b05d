"""A record's judgement, as every scoring's report and `tapelab record show` give it."""

import polars as pl

from tapelab.markets.currencies import currency_sign, money
from tapelab.record.daily import LEAD, OUTCOMES
from tapelab.record.judgement import RIGHT, Judgement, with_interval, words
from tapelab.report.model import Figure, Section, Table
from tapelab.report.page import RECORD
from tapelab.report.style import GREY, new_figure, styled

ROWS_SHOWN = 30
SIDES = {
    1: "A long position is open, and counts at the last price.",
    -1: "A short position is open, and counts at the last price.",
}


def record_section(judged: Judgement, rows: pl.DataFrame) -> Section:
    """`rows` are those of this scoring's days."""
    latest = rows.reverse().select(
        pl.col("as_of").alias("as_of_(UTC)"), "subject", "model", "prediction", "probability", "outcome", "live"
    )
    chart = record_chart(judged)
    return Section(
        title=RECORD,
        text="\n\n".join([" ".join(judged.sentences()), describe(judged)]),
        items=[
            *([chart] if chart else []),
            Table.of(leads_table(judged), "The lead over each baseline, on days that the models had not seen."),
            Table.of(latest, "What this scoring recorded, latest first.", {"probability": ".1%"}, ROWS_SHOWN),
        ],
    )


def describe(judged: Judgement) -> str:
    days = judged.days
    unjudged = f"{judged.unjudged:,} older predictions are not judged: their models had seen the day, or may have."
    if days.is_empty():
        return " ".join(["The record has no day that its model had not seen.", *[unjudged] * bool(judged.unjudged)])
    made, live, settled = (days[name].sum() for name in ("predictions", "live", "settled"))
    sentences = [
        f"The record runs from {days['day'][0]} to {days['day'][-1]}. Days scored: {len(days):,}. Predictions: "
        f"{made:,}, of which {live:,} were recorded within a day and {settled:,} have an outcome.",
    ]
    if settled:
        commonest = max(OUTCOMES, key=lambda outcome: days[outcome].sum())
        sentences.append(
            f"The share of right calls is {with_interval(RIGHT, judged.right, None)}; always saying “{commonest}” "
            f"would have got {int(days[commonest].sum()) / int(settled):.1%}."
        )
    if judged.currency:
        sentences.append(f"The trades have made {money(float(days['profit'].sum()), judged.currency, 2)} after fees.")
        position = int(days.filter(model=days["model"][-1])["open"].sum())
        sentences.append(SIDES.get(position, "No position is open."))
    return " ".join([*sentences, *[unjudged] * bool(judged.unjudged)])


def leads_table(judged: Judgement) -> pl.DataFrame:
    leads = {words(name): with_interval(name, lead, judged.currency) for name, lead in judged.leads.items()}
    heading = "lead_in_profit" if judged.currency else "lead_in_log_loss"
    return pl.DataFrame(
        {"baseline": list(leads), heading: list(leads.values())}, dict.fromkeys(["baseline", heading], pl.String)
    )


@styled
def record_chart(judged: Judgement) -> Figure | None:
    """The running lead over each baseline. The lead over no trading is the running profit."""
    if len(judged.days) < 2 or not judged.leads:
        return None
    figure, axes = new_figure(height=2.8)
    for name in judged.leads:
        running = judged.days[LEAD + name].fill_null(0).cum_sum()
        axes.plot(judged.days["day"].to_numpy(), running, label=f"over {words(name)}")
    axes.axhline(0, color=GREY, linewidth=0.8, linestyle="-")
    axes.legend()
    if judged.currency:
        axes.set_ylabel(f"Running lead ({currency_sign(judged.currency)})", parse_math=False)
        return Figure.of(figure, "The running profit after fees, which is the lead over no trading, and over chance.")
    axes.set_ylabel("Running lead (nats)")
    return Figure.of(figure, "The running lead in log loss, up against down. A line rises while the model does better.")
