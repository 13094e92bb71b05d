"""How the model's profit changes with the size of its orders, their latency and the fee, and where it is gone."""

from collections.abc import Mapping

import polars as pl

from tapelab.extrema.fills import Logs, one_position, plan_orders, work_plans
from tapelab.extrema.rules import Terms
from tapelab.schemas.extrema import Costs, Levels, Predictions, Ticks
from tapelab.schemas.table import DataFrame

SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
LATENCIES_MS = (0, 10, 50, 100, 250, 500, 1000, 2500, 10_000)
FEES_IN_TICKS = (0, 0.25, 0.5, 1, 2)


def vary_costs(
    ticks: DataFrame[Ticks],
    levels: DataFrame[Levels],
    predictions: Mapping[str, DataFrame[Predictions]],
    terms: Terms,
    logs: Logs | None = None,
) -> DataFrame[Costs]:
    """One contract's headline decisions, traded again with one term changed at a time."""
    instrument, taken = terms.instrument, pl.concat(predictions.values()).filter("take", "headline")
    size, latency_ms = instrument.order_size, terms.latency_ms
    cases = [("order_size", float(one), one, latency_ms) for one in sorted({*SIZES, size})]
    cases += [("latency_ms", one, size, one) for one in sorted({*LATENCIES_MS, latency_ms})]
    varied = pl.DataFrame(
        [(term, float(value), quantity, round(delay * 1e6)) for term, value, quantity, delay in cases],
        ["term", "value", "quantity", "latency"],
        orient="row",
    )
    plans = plan_orders(ticks, levels.join(taken, on=["peak", "rebound_size"], how="semi")).join(varied, how="cross")
    orders = work_plans(ticks, plans, instrument, terms.levels.stop, [terms.fills], terms.strategy, logs)

    def totals(term: str, value: float) -> dict[str, object]:
        trades = one_position(orders.filter(term=term, value=value))
        sums = {"trades": trades.height, "contracts": trades["quantity"].sum(), "profit": trades["profit"].sum()}
        return {"strategy": terms.strategy, "term": term, "value": float(value)} | sums

    rows = Costs.build([totals(term, value) for term, value, _, _ in cases])
    fees = sorted({instrument.fee, *(share * instrument.tick_value for share in FEES_IN_TICKS)})
    # A fee changes no fill.
    by_fee = rows.filter(term="order_size", value=size).drop("value").join(pl.DataFrame({"value": fees}), how="cross")
    saved = (instrument.fee - pl.col("value")) * pl.col("contracts")
    return Costs.concat([rows, Costs.build(by_fee.with_columns(pl.col("profit") + saved, term=pl.lit("fee")))])


def pool_costs(by_contract: Mapping[str, DataFrame[Costs]]) -> DataFrame[Costs]:
    cases = Costs.concat(by_contract.values()).group_by("strategy", "term", "value", maintain_order=True)
    return Costs.build(cases.agg(pl.sum("trades", "contracts"), pl.sum("profit").round(6)))


def break_even(costs: pl.DataFrame) -> float | None:
    """The value of one term at which a profit first falls to zero, on a straight line between its two nearest rows.

    It is None if there is no profit at the lowest value, or still one at the highest. A fee's line has no end.
    """
    value, profit, contracts = (costs[name].to_list() for name in ("value", "profit", "contracts"))
    if profit[0] <= 0:
        return None
    if costs["term"][0] == "fee":
        return value[0] + profit[0] / contracts[0]
    for at in range(1, len(value)):
        if profit[at] <= 0:
            return value[at - 1] + (value[at] - value[at - 1]) * profit[at - 1] / (profit[at - 1] - profit[at])
    return None
