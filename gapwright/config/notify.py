"""The `notify` key."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from gapwright._utils.settings import OneOrMore, Settings, Text
from gapwright.io.environment import without_secret


class Notify(Settings):
    """Where a run that fails, or warns, is announced."""

    webhook: Text | None = None
    """A URL to post JSON to. Write ${env:NAME} for one that is secret."""
    block: Text | None = None
    """A notification block saved in Prefect, as `name` or `type/name`."""
    when: Annotated[OneOrMore[Literal["failure", "warning"]], Field(min_length=1)] = ("failure",)
    """`failure` is a run that fails or crashes; `warning`, one that publishes with warnings."""

    @field_validator("webhook")
    @classmethod
    def _is_a_url(cls, webhook: Text) -> Text:
        if not re.match(r"https?://.|\$\{", webhook):
            raise ValueError("Expected a URL that begins with https:// or http://.")
        return without_secret(webhook)

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if (self.webhook is None) == (self.block is None):
            raise ValueError("Give either webhook or block.")
        return self
