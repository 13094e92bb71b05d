"""The options that settle what a file leaves open."""

from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, field_validator


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    timezone: str | None = Field(None, description="The time zone of times that name none, such as America/Chicago.")

    @field_validator("timezone")
    @classmethod
    def known_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in available_timezones():
            raise ValueError(f"{name!r} is not a time zone; use a name such as America/Chicago or UTC")
        return name
