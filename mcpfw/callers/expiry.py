"""When an API key stops working, as people write it."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

# Python would take any character between the date and the time, and so read the zone of 2031-06-30+02:00 as a time.
_DATE_THEN_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].+)?", re.ASCII)
_DURATION = re.compile(r"(\d{1,5})([mhd])", re.ASCII)
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def parse_moment(written: object) -> datetime:
    """A date stands for its start, and a time with no zone is in UTC, as in YAML. Raises `ValueError`."""
    if isinstance(written, str) and _DATE_THEN_TIME.fullmatch(text := written.strip().upper()):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    raise ValueError("must be a date such as 2031-06-30, or a time such as 2031-06-30T17:00:00Z")


def parse_expiry(written: str) -> datetime:
    """A moment in the future, or a duration from now. Raises `ValueError`."""
    now = datetime.now(UTC)
    if duration := _DURATION.fullmatch(written.strip()):
        moment = now.replace(microsecond=0) + timedelta(**{_UNITS[duration[2]]: int(duration[1])})
    else:
        try:
            moment = parse_moment(written)
        except ValueError as error:
            raise ValueError(f"{error}, or a duration such as 90d, 12h or 30m") from None
    if moment <= now:
        raise ValueError(f"must be in the future, and {as_text(moment)} is not")
    return moment


def as_text(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")
