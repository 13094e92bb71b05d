"""python peer.py FOLDER REPEATS: hftbacktest's answers to the probes, in an environment that has hftbacktest.

In each folder within FOLDER it reads `events.npy` and `probes.npy`, and writes `answers.npz`. Prices come in steps,
so its tick size is 1.
"""

import sys
import time
from pathlib import Path

import hftbacktest as hft
import numpy as np
from numba import njit

GTC, LIMIT, FILLED = hft.GTC, hft.LIMIT, hft.FILLED


@njit
def work(market, probes):
    """Each probe's time of fill, or 0, and the best quotes and their sizes as it is sent."""
    count = len(probes)
    filled_at, book = np.zeros(count, np.int64), np.zeros((count, 4))
    sent = ended = 0
    market.elapse(0)
    while ended < count:
        sending = sent < count and probes[sent, 0] <= probes[ended, 1]
        market.elapse((probes[sent, 0] if sending else probes[ended, 1]) - market.current_timestamp)
        if sending:
            depth = market.depth(0)
            book[sent, :2] = depth.best_bid_tick, depth.best_ask_tick
            book[sent, 2:] = depth.bid_qty_at_tick(depth.best_bid_tick), depth.ask_qty_at_tick(depth.best_ask_tick)
            if probes[sent, 2] > 0:
                market.submit_buy_order(0, sent, probes[sent, 3], 1.0, GTC, LIMIT, False)
            else:
                market.submit_sell_order(0, sent, probes[sent, 3], 1.0, GTC, LIMIT, False)
            sent += 1
        else:
            order = market.orders(0).get(ended)
            if order is not None and order.status == FILLED:
                filled_at[ended] = order.exch_timestamp
            elif order is not None and order.cancellable:
                market.cancel(0, ended, False)
            ended += 1
    return filled_at, book


def run(events, probes):
    asset = hft.BacktestAsset().data([events]).linear_asset(1.0).constant_order_latency(0, 0)
    asset = asset.l3_fifo_queue_model().no_partial_fill_exchange().trading_value_fee_model(0, 0)
    # Its faster book is an array over a range of prices.
    prices = probes[:, 3]
    asset = asset.tick_size(1.0).lot_size(1e-8).roi_lb(float(prices.min() - 1000)).roi_ub(float(prices.max() + 1000))
    market = hft.ROIVectorMarketDepthBacktest([asset])
    answers = work(market, probes)
    market.close()
    return answers


def main(folder: Path, repeats: int) -> None:
    events, probes = np.load(folder / "events.npy").view(hft.event_dtype), np.load(folder / "probes.npy")
    run(events[:1000], probes[:1])
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter(), time.process_time()
        filled_at, book = run(events, probes)
        seconds.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    np.savez(folder / "answers.npz", filled_at=filled_at, book=book, seconds=np.min(seconds, axis=0))


if __name__ == "__main__":
    for one in Path(sys.argv[1]).iterdir():
        main(one, int(sys.argv[2]))
