"""The parameters that every study has. Each study's models extend these."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tapelab.markets.names import MarketName
from tapelab.readers.options import ReadOptions
from tapelab.sources import NO_SECRETS, SECRET_IN_URL


def _as_list(value: object) -> object:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(one) if isinstance(one, Path) else one for one in values]


_ONE_OR_MANY = BeforeValidator(_as_list)
Paths = Annotated[list[str], _ONE_OR_MANY]  # files, folders or globs
Folder = Annotated[Path, AfterValidator(Path.expanduser)]  # no shell expands the ~ in a TOML file or in Python


class Settings(BaseModel):
    """A group of parameters: immutable, finite, and with no unknown names."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class FlowParams(ReadOptions):
    model_config = ConfigDict(hide_input_in_errors=True)

    out: Folder = Field(description="The folder for the results. It must be new, empty, or one that tapelab wrote.")
    market: MarketName | None = Field(
        None,
        description="The name under which the store keeps models and the record. Default: the model's market; for a "
        "study, the instrument, the calendar, or the asset that the input names.",
    )
    start: date | None = Field(None, description="The first day to use.")
    end: date | None = Field(None, description="The last day to use.")
    store: str | None = Field(None, description="The store's folder or URL. Default: TAPELAB_HOME, or ~/.tapelab.")

    @model_validator(mode="after")
    def start_before_end(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start ({self.start}) is after end ({self.end})")
        return self

    @model_validator(mode="after")
    def no_secrets_in_urls(self) -> Self:
        for name in [*self.input_names(), "store"]:
            if SECRET_IN_URL.search(str(getattr(self, name))):
                raise ValueError(f"{name}: {NO_SECRETS}")
        return self

    @classmethod
    def input_names(cls) -> list[str]:
        return [name for name, field in cls.model_fields.items() if _ONE_OR_MANY in field.metadata]

    def input_paths(self) -> list[str]:
        return [path for name in self.input_names() for path in getattr(self, name)]

    def default_market(self) -> str | None:
        """The market that the other parameters name, if they do."""
        return None

    def result_of(self, study: str) -> str:
        """What `out` will hold. One kind of result never replaces another."""
        return f"the {study} study"


class RunParams(FlowParams):
    preset: Literal["quick", "paper"] = Field("quick", description="The size of the searches. Controls run in both.")
    test_from: date | None = Field(None, description="The first day of the test span.")
    seed: int = Field(0, ge=0, lt=2**30, description="The seed of every random choice.")

    @model_validator(mode="after")
    def test_within_span(self) -> Self:
        if self.test_from and self.start and self.test_from <= self.start:
            raise ValueError(f"test_from ({self.test_from}) must be after start ({self.start})")
        if self.test_from and self.end and self.test_from > self.end:
            raise ValueError(f"test_from ({self.test_from}) is after end ({self.end})")
        return self


class ScoreParams(FlowParams):
    model: Folder = Field(description="The run folder whose model scores the input.")

    def result_of(self, study: str) -> str:
        return f"the {study} scores"


class SimulationParams(Settings):
    signal: float = Field(1.0, ge=0, le=1, description="The strength of the planted signal; 0 plants nothing.")
    seed: int = Field(0, ge=0, lt=2**30, description="The seed of every random choice.")
