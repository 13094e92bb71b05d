"""The JSON file beside a saved model, which says what the model needs of its input."""

from typing import Self

from pydantic import BaseModel, ValidationError

from tapelab.errors import InputError


class _Versioned(BaseModel):
    format: int


class ModelCard(BaseModel):
    """A study's card adds its fields, and overrides `format` when their meaning changes."""

    format: int = 1

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        known = cls.model_fields["format"].default
        try:
            if (found := _Versioned.model_validate_json(saved).format) > known:
                raise InputError(f"the model has format {found}, from a newer tapelab; upgrade to read it")
            return cls.model_validate_json(saved)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "the file"
            raise InputError(f"the model's card is damaged, or another study's: {where}: {fault['msg']}") from error

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode()
