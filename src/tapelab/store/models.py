"""The saved models of each study and market, and which of them its schedules use."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from tapelab.errors import InputError
from tapelab.markets.names import UNNAMED
from tapelab.results import Summary, read_model, require_same_market
from tapelab.store.files import Store
from tapelab.store.refs import Ref
from tapelab.store.state import Journal


@dataclass
class Model:
    summary: Summary
    files: dict[str, Ref]  # by their path in a run folder

    @property
    def name(self) -> str:
        return str(self.summary.model)

    def day_after(self, days: int) -> date | None:
        """So many days after the last of its data."""
        return self.summary.data_end + timedelta(days) if self.summary.data_end else None

    def ends_before(self, day: date) -> bool:
        return self.summary.data_end is not None and self.summary.data_end < day

    def check_out(self, store: Store, folder: Path) -> Path:
        """Lay the model out as a run folder, for `score`."""
        (folder / "model").mkdir(parents=True)
        (folder / "summary.json").write_text(self.summary.model_dump_json(), encoding="utf-8")
        for name, ref in self.files.items():
            (folder / "model" / name).write_bytes(store.read(ref))
        return folder


@dataclass
class _Standing:
    models: dict[str, Model] = field(default_factory=dict)  # oldest first
    promoted: list[str] = field(default_factory=list)  # the last is in use; a roll-back takes it off
    rolled_back: set[str] = field(default_factory=set)
    last_change: dict[str, Any] = field(default_factory=dict)  # the facts of its entry


def markets_with_models(store: Store, study: str) -> list[str]:
    return sorted(_standings(store, study))


def models_in_use(store: Store, study: str) -> dict[str, Model]:
    """By market."""
    standings = sorted(_standings(store, study).items())
    return {market: standing.models[standing.promoted[-1]] for market, standing in standings if standing.promoted}


def market_in_use(store: Store, study: str) -> str:
    """The market that is meant when none is named: the only one with a model in use."""
    in_use = list(models_in_use(store, study))
    if len(in_use) > 1:
        raise InputError(f"this store has {study} models in use for {', '.join(in_use)}; give the `market`")
    if not in_use:
        raise InputError(f"no {study} model is in use; run `tapelab models promote {study} RUN_DIR`")
    return in_use[0]


def market_of_model(store: Store, study: str, name: str) -> str:
    """The market of a saved model, by its name, or of a run folder."""
    markets = sorted(market for market, standing in _standings(store, study).items() if name in standing.models)
    if len(markets) > 1:
        raise InputError(f"the model {name} is saved for {', '.join(markets)}; give the `market`")
    if not (markets or Path(name).is_dir()):
        raise InputError(f"{name} is neither a run folder nor a saved {study} model; see `tapelab models list`")
    return markets[0] if markets else read_model(Path(name), study)[0].market


class Models:
    def __init__(self, store: Store, study: str, market: str) -> None:
        self.store, self.study, self.market = store, study, market
        self._title = study if market == UNNAMED else f"{market} {study}"

    @property
    def all(self) -> list[Model]:
        return list(self._standing().models.values())

    @property
    def in_use(self) -> Model | None:
        standing = self._standing()
        return standing.models[standing.promoted[-1]] if standing.promoted else None

    @property
    def pinned(self) -> bool:
        return self._standing().last_change.get("event") == "pin"

    @property
    def why_in_use(self) -> str:
        """A sentence on how the model in use came to be so."""
        change = self._standing().last_change
        if not change:
            return "No model has been put into use."
        day = change["at"][:10]
        if change["event"] == "roll back":
            return f"It came back into use on {day}, when {change['model']} was rolled back."
        if change["event"] == "pin":
            return f"It was pinned on {day}, so no retrained model replaces it."
        return f"It was promoted on {day}{', when its retraining found a signal' * change.get('earned', False)}."

    def add(self, folder: Path) -> Model:
        """Copy a finished run's model into the store."""
        summary, files = read_model(folder, self.study)
        require_same_market(summary, self.market)
        summary = summary.model_copy(update={"market": self.market})
        known = self._standing().models.get(str(summary.model))
        # The same model can be judged again, on more days.
        judgement = {"verdict", "findings", "variants", "data_end"}
        if not known or known.summary.model_dump(include=judgement) != summary.model_dump(include=judgement):
            refs = {name: self.store.put("cache/models", "", data) for name, data in files.items()}
            self._note("add", str(summary.model), refs, summary=summary.model_dump(mode="json"))
        return self.find(str(summary.model))

    def find(self, name: str) -> Model:
        """By its name, or by its run folder."""
        models = self._standing().models
        if name in models:
            return models[name]
        if Path(name).is_dir():
            return self.add(Path(name))
        raise InputError(f"{name} is neither a run folder nor a saved {self._title} model; see `tapelab models list`")

    def promote(self, model: Model, pin: bool = False) -> None:
        """A person's choice: it holds whatever the verdict, and ends an earlier pin."""
        self._note("pin" if pin else "promote", model.name)

    def offer(self, model: Model) -> str | None:
        """Put a retrained model into use if it has earned it; else say why not."""
        current = self.in_use
        if model.summary.verdict != "signal":
            return f"its verdict is {model.summary.verdict}"
        if not model.summary.findings:
            return "its run is of version 0.1.0, whose checks could pass with nothing to find"
        if (variants := model.summary.variants) and not variants.keeps_signal(model.summary.findings):
            return f"its signal may be luck, since {variants.count:,} variants have been judged on its test days"
        if model.summary.simulated:
            return "its input was simulated"
        if current and self.pinned:
            return f"{current.name} is pinned"
        if current and (conflict := current.summary.landmarks.conflict(model.summary.landmarks)):
            return f"it is of another market than {current.name} ({conflict}), so give it a `market` of its own"
        if current and current.summary.data_end and model.ends_before(current.summary.data_end):
            return f"{current.name} has later data"
        if model.name in self._standing().rolled_back:
            return "it was rolled back before"
        self._note("promote", model.name, earned=True)
        return None

    def roll_back(self) -> None:
        promoted = self._standing().promoted
        if len(promoted) < 2:
            raise InputError(f"no earlier {self._title} model has been in use, so there is none to go back to")
        self._note("roll back", promoted[-1])

    def for_day(self, day: date) -> Model:
        """The model in use if its data ends before `day`; else the newest such model that was in use before it."""
        standing = self._standing()
        if not standing.promoted:
            raise InputError(f"no {self._title} model is in use; run `tapelab models promote {self.study} RUN_DIR`")
        usable = [model for name in standing.promoted if (model := standing.models[name]).ends_before(day)]
        if not usable:
            raise InputError(f"every {self._title} model that has been in use has seen data of {day} or later")
        if usable[-1].name == standing.promoted[-1]:
            return usable[-1]
        return max(reversed(usable), key=lambda model: model.summary.data_end or date.min)

    def _note(self, event: str, model: str, files: dict[str, Ref] | None = None, **facts: object) -> None:
        facts |= {"event": event, "market": self.market, "model": model, "at": datetime.now(UTC).isoformat()}
        Journal(self.store, f"models/{self.study}").add(facts, files)

    def _standing(self) -> _Standing:
        return _standings(self.store, self.study).get(self.market, _Standing())


def _standings(store: Store, study: str) -> dict[str, _Standing]:
    """By market. An entry of format 1 names none, and belongs to the market of its model's summary."""
    standings: dict[str, _Standing] = {}
    market_of: dict[str, str] = {}
    for entry in Journal(store, f"models/{study}"):
        event, name = entry.facts["event"], entry.facts["model"]
        if event == "add":
            model = Model(Summary.model_validate(entry.facts["summary"]), entry.files)
            market_of[name] = model.summary.market
            standings.setdefault(market_of[name], _Standing()).models[name] = model
            continue
        standing = standings.get(entry.facts.get("market") or market_of.get(name, ""))
        if standing is None or name not in standing.models:  # its files were damaged, and the user gave them up
            continue
        standing.promoted = [other for other in standing.promoted if other != name]
        if event == "roll back":
            standing.rolled_back.add(name)
        else:
            standing.promoted.append(name)
        standing.last_change = entry.facts
    return standings
