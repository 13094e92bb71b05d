"""The technical indicators by TA-Lib, to hold ours to."""

import numpy as np
import pandas as pd
import talib


def technical(prices):
    close, high, low, volume = (prices[name] for name in ("close", "high", "low", "volume"))
    upper, middle, lower = talib.BBANDS(close, 21, 2, 2)
    macd = talib.EMA(close, 12) - talib.EMA(close, 26)
    return pd.DataFrame(
        {f"ema_{days}": talib.EMA(close, days) for days in (7, 25, 99)}
        | {f"volatility_{days}": talib.STDDEV(np.log(close).diff(), days) for days in (7, 14, 21)}
        | {
            "price_trend": close - prices["open"],
            "price_range": high - low,
            "macd": macd,
            "macd_signal": talib.EMA(macd, 9),
            "rsi": talib.RSI(close, 14),
            "volume": volume,
            "volume_change": talib.ROC(volume, 1),
            "obv": talib.OBV(close, volume),
            "atr": talib.SMA(talib.TRANGE(high, low, close), 14),
            "bollinger_width": 100 * (upper - lower) / middle,
            "bollinger_upper": 100 * (close - upper) / close,
            "bollinger_middle": 100 * (close - middle) / close,
            "bollinger_lower": 100 * (close - lower) / close,
        }
    ).dropna(axis=1, how="all")
