"""The options that name a user's own code. A study's `Params` and `Score` take them as mixins."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, PlainSerializer, SerializationInfo, WrapValidator

from tapelab.errors import InputError
from tapelab.own.code import Code, is_file_reference

P = TypeVar("P", bound=BaseModel)
ENTRY_POINT_NAME = r"^[\w.-]+$"
_HOW = "FILE.py:NAME or an installed entry point's name. A deployment takes only the latter."


def _name_or_object(value: Any, as_text: Any) -> Any:
    """Nothing is loaded here, since a form is validated before it is known who may run what."""
    if callable(value) or hasattr(value, "fit") or isinstance(value, Code):
        return value
    text = as_text(value)
    if text is not None and not is_file_reference(text) and (text.endswith(".py") or not _is_entry_point_name(text)):
        raise ValueError("should be FILE.py:NAME, or the name of an installed entry point")
    return text


def shown_code(value: Any) -> str:
    return str(value) if isinstance(value, str | Code) else getattr(value, "__name__", type(value).__name__)


def _shown(value: Any, info: SerializationInfo) -> Any:
    return shown_code(value) if value is not None and info.mode_is_json() else value


def _is_entry_point_name(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(ENTRY_POINT_NAME, value))


_NAMES_CODE = WrapValidator(_name_or_object)
# Text in a command or a form. In Python it may be the object itself; `Code.of` takes either.
OwnCode = Annotated[str | None, _NAMES_CODE, PlainSerializer(_shown)]


class FeaturesOption(BaseModel):
    features: OwnCode = Field(None, description=f"Your own function from the study's table to new columns: {_HOW}")


class ClassifierOption(BaseModel):
    classifier: OwnCode = Field(None, description=f"Your own scikit-learn classifier, which joins the search: {_HOW}")


class NetworkOption(BaseModel):
    network: OwnCode = Field(None, description=f"Your own torch module, which joins the search: {_HOW}")


def code_options(params: type[BaseModel]) -> list[str]:
    return [name for name, field in params.model_fields.items() if _NAMES_CODE in field.metadata]


def with_code_opened(params: P, installed_only: bool = False) -> P:
    """Each option's code is loaded once, so that all of a run's steps get the same, and its provenance the digest."""
    options = {name: value for name in code_options(type(params)) if (value := getattr(params, name)) is not None}
    for name, value in options.items():
        if installed_only and not _is_entry_point_name(value.name if _is_installed(value) else value):
            raise InputError(f"{name}: a deployment runs no file's code; give the name of an installed entry point")
    return params.model_copy(update={name: Code.of(value) for name, value in options.items()})


def _is_installed(value: Any) -> bool:
    return isinstance(value, Code) and value.origin == "installed"
