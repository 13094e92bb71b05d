"""The bellwether study's quick preset, without the controls, as one script of the usual libraries.

It reads one year of Daily TAQ files with quotes, and trains in float32, which is Lightning's default. Its sampler is
seeded as tapelab's is, so both try the same networks for as long as their trials rank alike.
"""

import hashlib
import logging
import math
import warnings
from itertools import pairwise
from pathlib import Path

import lightning
import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd
import statsmodels.api as sm
import torch
from captum.attr import Saliency
from lightning.pytorch.callbacks import EarlyStopping, EMAWeightAveraging
from lightning.pytorch.plugins.environments import LightningEnvironment
from sklearn.metrics import classification_report
from statsmodels.stats.sandwich_covariance import cov_cluster
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

QUICK = {"window_sizes": [289, 529, 900, 1369, 1936], "trials": 6, "max_epochs": 20, "min_trades": 4_000, "seed": 0}
EPOCH_TRADES = 3_500_000  # the most that an epoch draws; accuracy is measured on half as many
TRADES = {"Time": "time", "Exchange": "venue", "Symbol": "symbol", "Trade Volume": "size", "Trade Price": "price"}
TRADES |= {"Sale Condition": "conditions", "Trade Correction Indicator": "correction"}
QUOTES = {"Time": "time", "Exchange": "venue", "Symbol": "symbol", "Bid_Price": "bid", "Bid_Size": "bid_size"}
QUOTES |= {"Offer_Price": "ask", "Offer_Size": "ask_size"}
OPEN, CLOSE = 34_200 * 10**9, 57_600 * 10**9  # nanoseconds after midnight
SIZES = ["Under 100", "Exactly 100", "101 to 1,000", "1,001 to 10,000", "Over 10,000"]
RANGES = {
    "grid": {"convolutions": (1, 4), "filters": (16, 128), "kernel": (2, 5), "dense": (1, 3), "units": (32, 576)},
    "flow": {"convolutions": (0, 0), "dense": (1, 1), "units": (8, 64)},
    "sequence": {"convolutions": (1, 1), "filters": (8, 48), "kernel": (1, 3), "dense": (1, 1), "units": (16, 128)},
}
LEARNING_RATES = {"grid": (3e-4, 5e-3), "flow": (3e-3, 2e-2), "sequence": (5e-3, 2e-2)}
DECAYS = {"flow": (0.3, 1.2), "sequence": (0.25, 0.6)}
EXTRA = 3  # the first channels, which the paper's network does not read: sweep, odd lot and side
FIRST_TRIALS = [
    {"family": "grid", "filters": [96, 70, 35, 35], "kernel": [4, 2, 3, 3], "units": [304, 224, 544], "decay": 0}
    | {"dropout": [0.2729, 0.3348, 0.134], "initialiser": "he_normal", "learning_rate": 0.0010427, "clip": 1.0306},
    {"family": "flow", "filters": [], "kernel": [], "units": [16], "decay": 0.5}
    | {"dropout": [0.1], "initialiser": "glorot_uniform", "learning_rate": 0.01, "clip": 1.0},
    {"family": "sequence", "filters": [16], "kernel": [1], "units": [32], "decay": 0.3}
    | {"dropout": [0.1], "initialiser": "glorot_uniform", "learning_rate": 0.01, "clip": 1.0},
]
INITIALISERS = {
    "he_normal": nn.init.kaiming_normal_,
    "he_uniform": nn.init.kaiming_uniform_,
    "glorot_uniform": nn.init.xavier_uniform_,
}


def run(fields: dict, out: Path) -> dict[str, float]:
    warnings.simplefilter("ignore")
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    optuna.logging.set_verbosity(logging.ERROR)
    out.mkdir(parents=True, exist_ok=True)
    fields = QUICK | fields
    torch.manual_seed(fields["seed"])
    tape = read_tape(fields)
    size, *other_sizes = fields["window_sizes"]
    trades, inputs, windows = cut_windows(tape, size)
    study, networks = search(inputs, windows, fields)
    winner = networks[study.best_trial.number]
    by_size = {size: winner.accuracies}
    for other in other_sizes:
        by_size[other] = fit(winner.plan, *cut_windows(tape, other)[1:], fields["max_epochs"]).accuracies

    held_out = (windows["split"] != "train").to_numpy()
    windows["network"] = predict(winner, inputs)
    windows.loc[held_out, "paper_network"] = predict(networks[0], inputs[held_out])
    trades["predicted"] = windows["network"].to_numpy().repeat(size)
    trades["influence"] = influence(winner, inputs)
    del inputs
    trades["size_class"] = pd.cut(trades["size"], [0, 99.5, 100, 1_000, 10_000, np.inf], labels=SIZES)
    scored = trades[trades["split"] != "train"]
    coefficients = regressions(scored)
    tables = describe(scored) | {
        "trials": study.trials_dataframe(),
        "window_sizes": pd.DataFrame(by_size, index=["train", "validation"]).T,
        "accuracy": accuracy(windows[held_out]),
        "coefficients": coefficients,
        "robustness": robustness(scored, trades[trades["split"] == "train"], fields["seed"]),
    }
    write(out, scored, tables, winner)
    test = windows[windows["split"] == "test"]
    venues = coefficients.loc["full", "all"]["coefficient"].filter(like="venue_")
    return {
        "stock_days": tape["stock_day"].nunique(),
        "trades": len(tape),
        "windows": len(windows),
        "windows_up": int(windows["up"].sum()),
        "test_windows": len(test),
        "scored_trades": len(scored),
        "accuracy": float((test["network"] == test["up"]).mean()),
        "planted_venue_rank": float(venues.rank(ascending=False)["venue_K"]),
    }


def read_taq(path: Path, columns: dict[str, str]) -> pd.DataFrame:
    types = {"Exchange": "category", "Symbol": "category", "Sale Condition": "category"}
    table = pd.read_csv(path, sep="|", usecols=list(columns), dtype=types, na_values={"Time": "END"})
    table = table.rename(columns=columns).dropna(subset="time")
    clock, nanoseconds = divmod(table["time"].astype("int64"), 10**9)
    table["time"] = (clock // 10_000 * 3_600 + clock // 100 % 100 * 60 + clock % 100) * 10**9 + nanoseconds
    return table.astype({"venue": str}).sort_values("time", kind="stable")


def read_tape(fields: dict) -> pd.DataFrame:
    files = {
        kind: sorted(path for folder in fields[kind] for path in Path(folder).glob("*.gz"))
        for kind in ("trades", "quotes", "master")
    }
    master = pd.read_csv(files["master"][0], sep="|", index_col="Symbol")
    kinds = master.query("Test_Symbol_Flag == 'N' and Security_Type in ['A', 'ETF']")["Security_Type"]
    days = []
    for trade_file, quote_file in zip(files["trades"], files["quotes"], strict=True):
        trades, quotes = read_taq(trade_file, TRADES), read_taq(quote_file, QUOTES).groupby("symbol")
        regular = trades["time"].between(OPEN, CLOSE - 1) & ~trades["conditions"].str.contains("[QM9]", na=False)
        trades = trades[regular & (trades["correction"] <= 1) & (trades["price"] > 0) & (trades["size"] > 0)]
        trades["sweep"], trades["odd_lot"] = (trades["conditions"].str.contains(one, na=False) for one in "FI")
        for symbol, own in trades.drop(columns=["conditions", "correction"]).groupby("symbol"):
            if symbol in kinds and len(own) >= fields["min_trades"]:
                matched = match_quotes(own, quotes.get_group(symbol).drop(columns="symbol"))
                matched["log_gap"] = np.log1p(np.diff(matched["time"], prepend=OPEN))
                by_quote = np.sign((2 * matched["price"] - matched["national_bid"] - matched["national_ask"]).round(4))
                by_tick = np.sign(matched["price"].diff()).replace(0, np.nan).ffill().fillna(0)
                matched["side"] = by_quote.where(by_quote != 0, by_tick)
                day = pd.Timestamp(trade_file.stem[-8:])
                days.append(matched.assign(day=day, stock_day=len(days), etf=kinds[symbol] == "ETF"))
    tape = pd.concat(days, ignore_index=True).astype({"venue": "category", "symbol": "category"})
    dates = tape["day"].drop_duplicates().to_list()
    before_test = len(dates) - max(round(0.3 * len(dates)), 1)
    training = before_test - max(round(0.2 * before_test), 1)
    split = (tape["day"] >= dates[training]).astype(int) + (tape["day"] >= dates[before_test])
    tape["split"] = pd.Categorical.from_codes(split, ["train", "validation", "test"])
    return tape.assign(time_of_day=(tape["time"] - OPEN) / (CLOSE - OPEN))


def match_quotes(trades: pd.DataFrame, quotes: pd.DataFrame) -> pd.DataFrame:
    quotes[["bid_size", "ask_size"]] *= 100  # round lots
    book = quotes.pivot(columns="venue", values=["bid", "bid_size", "ask", "ask_size"]).loc[quotes.index].ffill()
    nbbo = quotes[["time"]].copy()
    for side, best in (("bid", "max"), ("ask", "min")):
        prices = book[side].where(book[side] > 0)
        nbbo[f"national_{side}"] = prices.agg(best, axis=1)
        nbbo[f"national_{side}_size"] = (book[f"{side}_size"] * prices.eq(nbbo[f"national_{side}"], axis=0)).sum(axis=1)
    trades = pd.merge_asof(trades, quotes, on="time", by="venue", allow_exact_matches=False)
    trades = pd.merge_asof(trades, nbbo, on="time", allow_exact_matches=False)
    return trades.fillna({"bid": trades["national_bid"], "ask": trades["national_ask"]}).fillna(0)


def cut_windows(tape: pd.DataFrame, size: int) -> tuple[pd.DataFrame, Tensor, pd.DataFrame]:
    """The labelled windows: their trades, their inputs (windows × channels × trades) and their labels."""
    days = tape.groupby("stock_day")
    number, complete = days.cumcount() // size, days["time"].transform("size") // size
    rows = np.flatnonzero(number < complete - 1)
    trades = tape.iloc[rows].assign(window=np.arange(len(rows)) // size)
    ticks = (tape["price"] * 10_000).round().to_numpy(np.int64)
    up = ticks[rows + size].reshape(-1, size).sum(axis=1) > size * ticks[rows[size - 1 :: size]]
    windows = trades.iloc[::size][["symbol", "day", "split"]].assign(up=up)

    def offset(price: pd.Series, origin: pd.Series) -> pd.Series:
        return np.arcsinh(1e4 * (price / origin - 1)).where(price > 0, 0)

    numbers = trades[["sweep", "odd_lot", "side", "log_gap"]].assign(
        log_size=np.log1p(trades["size"]),
        time_of_day=trades["time_of_day"],
        etf=trades["etf"],
        price_offset=offset(trades["price"], trades.groupby("window")["price"].transform("last")),
    )
    for side in ("bid", "ask", "national_bid", "national_ask"):
        numbers[side], numbers[f"{side}_size"] = offset(trades[side], trades["price"]), np.log1p(trades[f"{side}_size"])
    numbers = numbers.astype("float32")
    training = numbers[trades["split"] == "train"]
    numbers = ((numbers - training.mean()) / training.std()).loc[:, training.std() > 0].clip(-10, 10)
    windows.attrs["numbers"] = numbers.shape[1]
    channels = numbers.join(pd.get_dummies(trades["venue"])).to_numpy(np.float32)
    return trades, torch.from_numpy(channels).reshape(len(windows), size, -1).mT.contiguous(), windows


def spans_of(size: int) -> tuple[Tensor, Tensor]:
    """Their lengths, and trades × spans: which trades each holds."""
    spans = torch.tensor([4**power for power in range(8) if 2 * 4**power <= size] + [size])
    return spans, torch.arange(size, 0, -1)[:, None] <= spans


class WeightedFlow(nn.Module):
    """The channels are sweep, odd lot, side, gap, size, the other numbers, and from `numbers` on the venues."""

    def __init__(self, channels: int, numbers: int, size: int) -> None:
        super().__init__()
        spans, held = spans_of(size)
        self.register_buffer("recency", held / spans**0.875)
        self.register_buffer("flow_recency", held / spans**0.5)
        self.numbers, self.features = numbers, (numbers - 2) * len(spans)
        self.mix = nn.Parameter(spans / size)
        self.by_trait = nn.Parameter(torch.zeros(4 + 2 * 9 + channels - numbers))
        self.by_total = nn.Parameter(torch.zeros(self.features))

    def forward(self, windows: Tensor) -> Tensor:
        return windows[:, 2 : self.numbers] @ self.recency

    def linear_terms(self, windows: Tensor, totals: Tensor) -> Tensor:
        knots = torch.arange(-4, 5, device=windows.device)[:, None]
        tents = (1 - ((windows[:, 3:5, None] / 0.75).clamp(-4, 4) - knots).abs()).relu().flatten(1, 2)
        traits = torch.cat([windows[:, [0, 1, 3, 4]], 3 * tents, 3 * windows[:, self.numbers :]], 1)
        flow = (windows[:, 2] - windows[:, 2].mean(1, keepdim=True)) * (self.by_trait @ traits)
        return flow @ self.flow_recency @ (self.mix / self.mix.norm()) + totals @ self.by_total


class GatedPooling(nn.Module):
    def __init__(self, channels: int, filters: int, kernel: int, size: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(channels, 2 * filters, kernel)
        spans, held = spans_of(size)
        self.register_buffer("recency", held / spans**0.875)
        self.features = filters * len(spans)

    def forward(self, windows: Tensor) -> Tensor:
        value, gate = self.convolution(functional.pad(windows, (self.convolution.kernel_size[0] - 1, 0))).chunk(2, 1)
        return (value * gate.relu()) @ self.recency


class Network(lightning.LightningModule):
    def __init__(self, plan: dict, channels: int, size: int, train_windows: int, trial: optuna.Trial | None) -> None:
        super().__init__()
        self.plan, self.trial, self.decay = plan, trial, plan["decay"] / train_windows**0.5
        self.lowest_loss, self.pruned = math.inf, False
        self.first_channel = 0 if plan["extra_inputs"] else EXTRA
        channels -= self.first_channel
        if plan["family"] == "flow":
            self.body = WeightedFlow(channels, plan["numbers"], size)
            features = self.body.features
        elif plan["family"] == "grid":
            side = math.isqrt(size)
            self.body = nn.Sequential(nn.Unflatten(2, (side, side)))
            for widths, kernel in zip(pairwise([channels, *plan["filters"]]), plan["kernel"], strict=True):
                self.body.extend([nn.Conv2d(*widths, kernel, padding="same"), nn.ReLU(), nn.MaxPool2d(min(side, 2))])
                side = max(side // 2, 1)
            features = side * side * plan["filters"][-1]
        else:
            self.body = GatedPooling(channels, plan["filters"][0], plan["kernel"][0], size)
            features = self.body.features
        self.head = nn.Sequential()
        for widths, dropout in zip(pairwise([features, *plan["units"]]), plan["dropout"], strict=True):
            self.head.extend([nn.Linear(*widths), nn.ReLU(), nn.Dropout(dropout)])
        self.head.append(nn.Linear(plan["units"][-1], 1))
        for weight in (self.head if plan["family"] == "flow" else self).parameters():
            (INITIALISERS[plan["initialiser"]] if weight.ndim > 1 else nn.init.zeros_)(weight)

    def forward(self, windows: Tensor) -> Tensor:
        features = self.body(windows[:, self.first_channel :]).flatten(1)
        linear = self.body.linear_terms(windows, features) if self.plan["family"] == "flow" else 0
        return self.head(features).squeeze(1) + linear

    def training_step(self, batch: list[Tensor]) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits(self(batch[0]), batch[1])
        if self.plan["family"] == "flow":
            loss = loss + self.decay * (self.body.by_trait.abs().sum() + self.body.by_total.abs().sum())
        return loss + self.decay * self.head[0].weight.norm(dim=0).sum() if self.decay else loss

    def validation_step(self, batch: list[Tensor]) -> None:
        logits = self(batch[0])
        loss = functional.binary_cross_entropy_with_logits(logits, batch[1])
        self.log_dict({"loss": loss, "accuracy": ((logits > 0) == batch[1]).float().mean()})

    def on_validation_epoch_start(self) -> None:
        self.smoothed = {name: tensor.clone() for name, tensor in self.state_dict().items()}  # now swapped in

    def on_validation_epoch_end(self) -> None:
        loss, accuracy = (float(self.trainer.callback_metrics[name]) for name in ("loss", "accuracy"))
        if loss < self.lowest_loss:
            self.lowest_loss, self.accuracy, self.best = loss, accuracy, self.smoothed
        if self.trial:
            self.trial.report(loss, self.current_epoch)
            self.pruned = self.trial.number >= len(FIRST_TRIALS) and self.trial.should_prune()
            self.trainer.should_stop |= self.pruned

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = [
            {"params": [weight for weight in self.parameters() if weight.ndim > 1], "weight_decay": self.decay},
            {"params": [bias for bias in self.parameters() if bias.ndim == 1]},
        ]
        return torch.optim.Adam(groups, self.plan["learning_rate"])


def fit(plan: dict, inputs: Tensor, windows: pd.DataFrame, epochs: int, trial: optuna.Trial | None = None) -> Network:
    up = torch.tensor(windows["up"].to_numpy(), dtype=torch.float32)
    training, fitting = (windows["split"] == "train").sum(), (windows["split"] != "test").sum()  # they are in order
    drawn = min(training, math.ceil(EPOCH_TRADES / inputs.shape[2]))
    every = math.ceil(2 * inputs.shape[2] * (fitting - training) / EPOCH_TRADES)
    batch_size = int(np.clip(2 ** round(np.log2(drawn / 200)), 32, 2048))
    network = Network(plan | {"numbers": windows.attrs["numbers"]}, *inputs.shape[1:], training, trial)
    smoothing = EMAWeightAveraging(decay=1 - 1 / np.clip(drawn / batch_size / 3, 1, 100))
    lightning.Trainer(
        devices=1,
        max_epochs=epochs,
        gradient_clip_val=plan["clip"],
        callbacks=[smoothing, EarlyStopping("loss", patience=4)],
        plugins=[LightningEnvironment()],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    ).fit(
        network,
        DataLoader(
            TensorDataset(inputs[:training], up[:training]),
            batch_size,
            sampler=RandomSampler(range(training), num_samples=int(drawn)),
        ),
        DataLoader(TensorDataset(inputs[training:fitting:every], up[training:fitting:every]), 128),
    )
    network.load_state_dict(network.best)
    measured = slice(0, training, math.ceil(2 * inputs.shape[2] * training / EPOCH_TRADES))
    hits = predict(network.eval(), inputs[measured]) == up[measured].numpy()
    network.accuracies = hits.mean(), network.accuracy
    return network


def search(inputs: Tensor, windows: pd.DataFrame, fields: dict) -> tuple[optuna.Study, list[Network]]:
    study = optuna.create_study(direction="minimize", pruner=optuna.pruners.MedianPruner(len(FIRST_TRIALS), 2))
    networks = []

    def objective(trial: optuna.Trial) -> float:
        networks.append(fit(suggest(trial, fields), inputs, windows, fields["max_epochs"], trial))
        if networks[-1].pruned:
            raise optuna.TrialPruned
        return networks[-1].lowest_loss

    for plan in FIRST_TRIALS:
        values = plan | {"convolutions": len(plan["filters"]), "dense": len(plan["units"])}
        for name in ("filters", "kernel", "units", "dropout"):
            values |= {f"{name}.{layer}": value for layer, value in enumerate(values.pop(name))}
        study.enqueue_trial({f"{plan['family']}.{name}": one for name, one in values.items()})
    study.optimize(objective, fields["trials"])
    return study, networks


def suggest(trial: optuna.Trial, fields: dict) -> dict:
    def pick(kind: str, name: str, *limits: object, **options: bool) -> object:
        seed = int.from_bytes(hashlib.sha256(repr((fields["seed"], trial.number, name)).encode()).digest()[:4])
        startup = min(fields["trials"] // 2, 10)
        trial.study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=startup, multivariate=False)
        return getattr(trial, f"suggest_{kind}")(name, *limits, **options)

    starter = trial.number
    if starter >= len(FIRST_TRIALS):  # later trials keep to the best of the first ones' families
        starter = int(np.argmin([one.value for one in trial.study.trials[: len(FIRST_TRIALS)]]))
    family = FIRST_TRIALS[starter]["family"]
    ranges, rates = RANGES[family], LEARNING_RATES[family]
    convolutions, dense = (range(pick("int", f"{family}.{name}", *ranges[name])) for name in ("convolutions", "dense"))
    return {
        name: [pick("int", f"{family}.{name}.{layer}", *ranges[name]) for layer in layers]
        for name, layers in {"filters": convolutions, "kernel": convolutions, "units": dense}.items()
    } | {
        "family": family,
        "dropout": [pick("float", f"{family}.dropout.{layer}", 0, 0.5) for layer in dense],
        "initialiser": pick("categorical", f"{family}.initialiser", list(INITIALISERS)),
        "learning_rate": pick("float", f"{family}.learning_rate", *rates, log=True),
        "clip": pick("float", f"{family}.clip", 0.3, 3, log=True),
        "decay": pick("float", f"{family}.decay", *DECAYS[family], log=True) if family in DECAYS else 0,
        "extra_inputs": trial.number > 0,
    }


@torch.no_grad()
def predict(network: Network, inputs: Tensor) -> np.ndarray:
    return torch.cat([network(batch) > 0 for batch in inputs.split(128)]).numpy()


def influence(network: Network, inputs: Tensor) -> np.ndarray:
    saliency = Saliency(lambda windows: network(windows).sigmoid())
    scores = [saliency.attribute(batch.clone().requires_grad_()).sum(1) for batch in inputs.split(128)]
    return 1000 * torch.cat(scores).flatten().numpy()


def accuracy(windows: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(
        {
            (split, name): pd.DataFrame(classification_report(rows["up"], rows[name].astype(bool), output_dict=True))
            for split, rows in windows.groupby("split")
            for name in ("network", "paper_network")
        }
    )


def describe(trades: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = ["predicted", "etf", "size_class", "venue"]
    percentiles = [0.05, 0.25, 0.5, 0.75, 0.95, 0.99]
    summary = {"overall": trades["influence"].describe(percentiles).to_frame().T}
    summary |= {group: trades.groupby(group)["influence"].describe(percentiles) for group in groups}
    attributes = pd.get_dummies(trades[["etf", "log_gap", "size_class", "venue"]])
    half_hour = trades["day"] + pd.to_timedelta(trades["time"]).dt.floor("30min")
    return {
        "summary": pd.concat(summary),
        "correlations": pd.DataFrame(np.corrcoef(attributes.to_numpy(float).T), attributes.columns, attributes.columns),
    } | {group: trades.groupby([half_hour, group])["influence"].mean().unstack() for group in groups[2:]}


def design(trades: pd.DataFrame, model: str) -> pd.DataFrame:
    """With one year, the paper's Tables 11 and 12 repeat its Table 10."""
    terms = [trades[["etf", "time_of_day", "log_gap", "price", "predicted"]]]
    sizes = pd.get_dummies(trades["size_class"]).drop(columns="Exactly 100")
    venues = pd.get_dummies(trades["venue"], prefix="venue").drop(columns="venue_N")
    terms += {"basic": [], "sizes": [sizes]}.get(model, [sizes, venues])
    if model == "equation_1":
        terms += [venues.mul(sizes[size], axis=0).add_prefix(f"{size} × ") for size in sizes]
        terms += [dummies.mul(trades["log_gap"], axis=0).add_prefix("log_gap × ") for dummies in (sizes, venues)]
    table = pd.concat(terms, axis=1)
    return sm.add_constant(table.loc[:, table.max() != table.min()].astype(float))


def regress(outcome: pd.Series, terms: pd.DataFrame, clusters: pd.DataFrame) -> pd.DataFrame:
    fitted = sm.OLS(outcome.astype(float), terms).fit()
    errors = {
        f"{name}_error": np.diag(cov_cluster(fitted, pd.factorize(clusters[name])[0])) ** 0.5 for name in clusters
    }
    return pd.DataFrame({"coefficient": fitted.params, "r_squared": fitted.rsquared} | errors)


def regressions(trades: pd.DataFrame) -> pd.DataFrame:
    samples = {"all": trades, "up": trades[trades["predicted"]], "down": trades[~trades["predicted"]]}
    return pd.concat(
        {
            (model, sample): regress(rows["influence"], design(rows, model), rows[["window", "stock_day"]])
            for model in ("basic", "sizes", "full", "equation_1")
            for sample, rows in samples.items()
            if rows["stock_day"].nunique() > 1
        }
    )


def robustness(held_out: pd.DataFrame, training: pd.DataFrame, seed: int) -> pd.DataFrame:
    share = min(60_000 / len(held_out), 1 / 3)
    lot = (np.random.default_rng(seed).random(held_out["window"].max() + 1) // share)[held_out["window"]]
    samples = {"training": training} | {f"subsample {number + 1}": held_out[lot == number] for number in range(3)}
    tables = {
        name: regress(rows["influence"], design(rows, "full"), rows[["window"]]) for name, rows in samples.items()
    }
    rows = samples["subsample 1"]
    within = design(rows, "full").drop(columns=["const", "etf", "predicted"], errors="ignore").join(rows["influence"])
    within -= within.groupby(rows["window"]).transform("mean")
    return pd.concat(tables | {"fixed effects": regress(within.pop("influence"), within, rows[["window"]])})


def write(out: Path, trades: pd.DataFrame, tables: dict[str, pd.DataFrame], winner: Network) -> None:
    def save(name: str) -> None:
        plt.savefig(out / f"{name}.png", dpi=130, bbox_inches="tight")
        plt.close()

    torch.save(winner.state_dict(), out / "network.pt")
    kept = ["symbol", "day", "time", "window", "venue", "size", "price", "predicted", "influence"]
    trades[kept].to_parquet(out / "influence.parquet")
    for name, table in tables.items():
        table.to_csv(out / f"{name}.csv")
    for model, table in tables["coefficients"].groupby(level=0):
        table.to_latex(out / f"{model}.tex")
    (out / "report.html").write_text("\n".join(f"<h2>{name}</h2>{table.to_html()}" for name, table in tables.items()))
    plt.switch_backend("agg")
    lines = {name: tables[name] for name in ("window_sizes", "size_class", "venue")}
    for name, table in (lines | {"trials": tables["trials"]["value"]}).items():
        table.plot(marker="o")
        save(name)
    tables["accuracy"]["accuracy"].groupby(level=[0, 1]).first().plot.bar()
    save("accuracy")
    trades["influence"].plot.hist(bins=40, log=True)
    save("histogram")
    names = {"5%": "whislo", "25%": "q1", "50%": "med", "75%": "q3", "95%": "whishi"}
    plt.gca().bxp(tables["summary"].rename(columns=names).to_dict("records"), showfliers=False, showmeans=True)
    save("distributions")
    plt.matshow(tables["correlations"], cmap="RdBu")
    save("correlations")
    full = tables["coefficients"].loc["full"].unstack(0)
    for name, rows in full.groupby(full.index.str.startswith("venue_")):
        rows["coefficient"].plot.barh(xerr=1.96 * rows["window_error"], subplots=True, layout=(1, 3), sharey=True)
        save("venues" if name else "attributes")
    peaks = trades.loc[trades.groupby("predicted")["influence"].idxmax(), "window"]
    shown = [*peaks, trades["window"].iloc[-1]]
    for number, (path, grid) in zip(shown, plt.subplots(len(shown), 2)[1], strict=True):
        window = trades[trades["window"] == number].reset_index()
        window["price"].plot(ax=path)
        window.nlargest(10, "influence")["price"].plot(ax=path, style="o")
        grid.imshow(window["influence"].to_numpy().reshape(math.isqrt(len(window)), -1))
    save("examples")
