"""What every study's saved model has: a card, which says what it needs of its input, and `predict`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, ValidationError

from tapelab.errors import InputError
from tapelab.formats import require_known_format

if TYPE_CHECKING:
    import polars as pl


class _Versioned(BaseModel):
    format: int


class ModelCard(BaseModel):
    """A study's card adds its fields, and overrides `format` when their meaning changes."""

    format: int = 1

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        known = cls.model_fields["format"].default
        try:
            require_known_format(_Versioned.model_validate_json(saved).format, known, "the model")
            return cls.model_validate_json(saved)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "the file"
            raise InputError(f"the model's card is damaged, or another study's: {where}: {fault['msg']}") from error

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode()


class SavedModel(ABC):
    """A run folder's model/, loaded. Each study's is the class `Model` in its `model.py`."""

    card: ModelCard

    @classmethod
    @abstractmethod
    def load(cls, files: Mapping[str, bytes]) -> Self:
        """From the files of model/, by name."""

    @abstractmethod
    def predict(self, inputs: "pl.DataFrame", /) -> "pl.DataFrame":
        """A row for each case in the study's table of inputs.

        Beside the columns that say which case it is, `prediction` is the call in a word, and `probability` is the
        probability of that call.
        """
