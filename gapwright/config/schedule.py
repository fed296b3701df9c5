"""The `schedule` key."""

import re
from datetime import timedelta
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import field_validator, model_validator

from gapwright._utils.phrases import suggestion
from gapwright._utils.settings import Settings, Text
from gapwright.config.cron import prefect_accepts


class Schedule(Settings):
    """When the dataset is due. Its time zone decides which day `${run_date}` is."""

    cron: str | None = None
    """Five fields, such as "0 2 * * *", in Prefect's dialect."""
    interval: Text | None = None
    """A number of seconds, or a number with s, m, h or d."""
    timezone: str | None = None
    """An IANA name such as Europe/Oslo; by default, this machine's zone."""

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        if not prefect_accepts(cron):
            raise ValueError(
                f"Prefect does not take the cron '{cron}'. Give five fields (minute, hour, day, "
                'month and weekday), such as "0 2 * * *". The last Friday is the weekday L5.'
            )
        return cron

    @field_validator("interval")
    @classmethod
    def _is_a_duration(cls, interval: Text) -> Text:
        if not re.fullmatch(r"[1-9]\d{0,7} ?[smhd]?", interval):
            raise ValueError("Expected a duration such as 90s, 15m, 6h or 1d.")
        return interval

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            hint = suggestion(name, sorted(available_timezones()))
            raise ValueError(f"Unknown time zone '{name}'. {hint}") from None
        return name

    @model_validator(mode="after")
    def _has_cron_or_interval(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("Give either cron or interval.")
        return self

    @property
    def period(self) -> timedelta | None:
        """The interval as a duration, or None for a cron schedule."""
        if self.interval is None:
            return None
        seconds = {"m": 60, "h": 3600, "d": 86400}.get(self.interval[-1], 1)
        return timedelta(seconds=int(self.interval.rstrip("smhd ")) * seconds)

    def __str__(self) -> str:
        when = self.cron or f"every {self.interval}"
        return f"{when} ({self.timezone})" if self.timezone else when

    @property
    def zone(self) -> ZoneInfo | None:
        """The configured time zone, or None for this machine's."""
        return ZoneInfo(self.timezone) if self.timezone else None
