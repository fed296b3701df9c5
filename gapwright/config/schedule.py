"""The `schedule` key."""

import re
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import field_validator, model_validator

from gapwright._utils.phrases import suggestion
from gapwright._utils.settings import Settings, Text
from gapwright.config.cron import clock_times_until, prefect_accepts
from gapwright.config.times import in_zone, localized, start_of
from gapwright.errors import ConfigError, Problem

FIRST_DAY = date(2024, 1, 1)
"""Intervals are counted from its midnight, so that a restart does not move the ticks."""
_DAY = timedelta(days=1)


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

    @property
    def is_finer_than_daily(self) -> bool:
        """Whether several runs are due on one day."""
        if self.period is not None:
            return self.period < _DAY
        day_end = datetime.combine(FIRST_DAY, time.max)
        days = [each.date() for each in islice(clock_times_until(str(self.cron), day_end), 2)]
        return len(set(days)) < len(days)

    def latest_tick(self, moment: datetime, zone: tzinfo | None) -> datetime:
        """Return the last time, up to `moment`, at which a run is due.

        A cron time that the clocks repeat is due once, and one that they skip is due as they do.
        An interval of days keeps its time of day, and a shorter one counts elapsed time.
        """
        if (period := self.period) is None:
            return self._latest_cron_tick(moment, zone)
        if period < _DAY:
            return in_zone(moment - (moment - start_of(FIRST_DAY, zone)) % period, zone)
        if period % _DAY:  # Where Prefect puts these after a clock change depends on its Python.
            raise self._error("run_time needs an interval of whole days, or one under a day.")
        day = in_zone(moment, zone).date()
        return start_of(day - (day - FIRST_DAY) % period, zone)

    def _latest_cron_tick(self, moment: datetime, zone: tzinfo | None) -> datetime:
        # Just after the clocks went back, a later time of day may have been due already.
        clock_time = max(
            in_zone(moment - back, zone).replace(tzinfo=None) + back for back in (timedelta(), _DAY)
        )
        for each in clock_times_until(str(self.cron), clock_time):
            if (tick := localized(each, zone)) <= moment:
                return tick
        raise self._error(f"The cron '{self.cron}' is never due, so there is no run_time.")

    def _error(self, cause: str) -> ConfigError:
        return ConfigError.listing([Problem(f"{cause} Change the schedule.", self.place)])
