"""The technical indicators of section IV.3.2. Windows count candles, and a row is null until its window is full."""

import polars as pl

from tapelab.schemas.chain import TechnicalFeatures

RSI_DAYS = ATR_DAYS = 14
BOLLINGER_DAYS = 21


def technical_indicators(prices: pl.DataFrame) -> pl.DataFrame:
    close, high, low, volume = (pl.col(name) for name in ("close", "high", "low", "volume"))
    move = close.diff()
    gain, loss = (_smooth(side.clip(lower_bound=0), RSI_DAYS, 1 / RSI_DAYS) for side in (move, -move))
    true_range = pl.max_horizontal(high, close.shift()) - pl.min_horizontal(low, close.shift())
    has_range = (high + low + close.shift()).is_not_null()
    middle, spread = close.rolling_mean(BOLLINGER_DAYS), 2 * close.rolling_std(BOLLINGER_DAYS, ddof=0)
    indicators = prices.with_columns(
        **{f"ema_{days}": _ema(close, days) for days in (7, 25, 99)},
        **{f"volatility_{days}": close.log().diff().rolling_std(days, ddof=0) for days in (7, 14, 21)},
        price_trend=close - pl.col("open"),
        price_range=high - low,
        macd=_ema(close, 12) - _ema(close, 26),
        rsi=100 * gain / (gain + loss),
        volume_change=percent_change(volume),
        obv=(move.sign().fill_null(1) * volume).cum_sum(),
        atr=pl.when(has_range).then(true_range).rolling_mean(ATR_DAYS),
        bollinger_width=100 * 2 * spread / middle,
        bollinger_upper=100 * (close - middle - spread) / close,
        bollinger_middle=100 * (close - middle) / close,
        bollinger_lower=100 * (close - middle + spread) / close,
    )
    return TechnicalFeatures.build(indicators.with_columns(macd_signal=_ema(pl.col("macd"), 9)))


def percent_change(values: pl.Expr) -> pl.Expr:
    """From the row before; null after a zero."""
    return pl.when(values.shift() > 0).then(100 * (values / values.shift() - 1))


def _ema(values: pl.Expr, days: int) -> pl.Expr:
    return _smooth(values, days, 2 / (days + 1))


def _smooth(values: pl.Expr, days: int, alpha: float) -> pl.Expr:
    """An exponential mean that starts, as TA-Lib's does, from the plain mean of the first `days` values."""
    seeded = pl.when(values.cum_count() <= days).then(values.rolling_mean(days)).otherwise(values)
    return seeded.ewm_mean(alpha=alpha, adjust=False)
