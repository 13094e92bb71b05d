"""Each study's saved models, and which of them its schedules use."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from tapelab.errors import InputError
from tapelab.results import Summary, read_model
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


@dataclass
class _Standing:
    models: dict[str, Model] = field(default_factory=dict)  # oldest first
    promoted: list[str] = field(default_factory=list)  # the last is in use; a roll-back takes it off
    pinned: bool = False


class Models:
    def __init__(self, store: Store, study: str) -> None:
        self.store, self.study = store, study
        self._journal = Journal(store, f"models/{study}")

    @property
    def all(self) -> list[Model]:
        return list(self._standing().models.values())

    @property
    def in_use(self) -> Model | None:
        standing = self._standing()
        return standing.models[standing.promoted[-1]] if standing.promoted else None

    @property
    def pinned(self) -> bool:
        return self._standing().pinned

    def add(self, folder: Path) -> Model:
        """Copy a finished run's model into the store."""
        summary, files = read_model(folder, self.study)
        known = self._standing().models.get(str(summary.model))
        # The same model can be judged again, on more days.
        judgement = {"verdict", "findings", "data_end"}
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
        raise InputError(f"{name} is neither a run folder nor a saved {self.study} model; see `tapelab models list`")

    def promote(self, model: Model, pin: bool = False) -> None:
        """A person's choice: it holds whatever the verdict, and ends an earlier pin."""
        self._note("pin" if pin else "promote", model.name)

    def offer(self, model: Model) -> str | None:
        """Put a retrained model into use if it has earned it; else say why not."""
        current = self.in_use
        if model.summary.verdict != "signal":
            return f"its verdict is {model.summary.verdict}"
        if not any(finding.main and finding.found for finding in model.summary.findings.values()):
            return "its run made no main finding"
        if model.summary.simulated:
            return "its input was simulated"
        if current and self.pinned:
            return f"{current.name} is pinned"
        if current and current.summary.data_end and model.ends_before(current.summary.data_end):
            return f"{current.name} has later data"
        if any(entry.facts["event"] == "roll back" and entry.facts["model"] == model.name for entry in self._journal):
            return "it was rolled back before"
        self.promote(model)
        return None

    def roll_back(self) -> None:
        promoted = self._standing().promoted
        if len(promoted) < 2:
            raise InputError(f"no earlier {self.study} model has been in use, so there is none to go back to")
        self._note("roll back", promoted[-1])

    def for_day(self, day: date) -> Model:
        """The model in use if its data ends before `day`; else the newest such model that was in use before it."""
        standing = self._standing()
        if not standing.promoted:
            raise InputError(f"no {self.study} model is in use; run `tapelab models promote {self.study} RUN_DIR`")
        usable = [model for name in standing.promoted if (model := standing.models[name]).ends_before(day)]
        if not usable:
            raise InputError(f"every {self.study} model that has been in use has seen data of {day} or later")
        if usable[-1].name == standing.promoted[-1]:
            return usable[-1]
        return max(reversed(usable), key=lambda model: model.summary.data_end or date.min)

    def check_out(self, model: Model, folder: Path) -> Path:
        """Lay the model out as a run folder, for `score`."""
        (folder / "model").mkdir(parents=True)
        (folder / "summary.json").write_text(model.summary.model_dump_json(), encoding="utf-8")
        for name, ref in model.files.items():
            (folder / "model" / name).write_bytes(self.store.read(ref))
        return folder

    def _note(self, event: str, model: str, files: dict[str, Ref] | None = None, **facts: object) -> None:
        self._journal.add({"event": event, "model": model, "at": datetime.now(UTC).isoformat(), **facts}, files)

    def _standing(self) -> _Standing:
        standing = _Standing()
        for entry in self._journal:
            event, name = entry.facts["event"], entry.facts["model"]
            if event == "add":
                standing.models[name] = Model(Summary.model_validate(entry.facts["summary"]), entry.files)
                continue
            standing.promoted = [other for other in standing.promoted if other != name]
            if event != "roll back":
                standing.promoted.append(name)
            standing.pinned = event == "pin"
        return standing
