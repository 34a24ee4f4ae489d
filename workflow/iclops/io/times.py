"""Times that are written as text."""

import re
from collections.abc import Sequence
from warnings import catch_warnings

import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.numbering import numbered

DATE = re.compile(r"\s*\d+([-/]\d+|\.\d+\.\d+)")


def times_and_units(texts: Sequence[str], where: str) -> tuple[np.ndarray, str]:
    """Dates and clock times, in seconds from the first; or the numbers in `t=0.5` or `frame_3`.

    The units are as netCDF has them, so that they keep the first date, which is in UTC.
    """
    import pandas as pd

    texts = [text.strip() for text in texts]
    with catch_warnings(action="ignore"):
        readings = [pd.to_datetime(texts, errors="coerce", utc=True, format="ISO8601")]
        if not DATE.match(texts[0]):  # pandas would take 2026-01 for nanoseconds
            readings.append(pd.to_timedelta(texts, errors="coerce"))
        elif readings[0].hasnans and not re.fullmatch(r"\d+\W\d+", texts[0]):
            readings += [
                pd.to_datetime(texts, errors="coerce", utc=True, dayfirst=is_day_first)
                for is_day_first in (False, True)
            ]
    # Days that are mistaken for months spread far wider.
    if whole := [each for each in readings if not each.hasnans]:
        times = min(whole, key=lambda each: each.max() - each.min())
        since = f" since {times[0].tz_localize(None)}" if times.dtype.kind == "M" else ""
        return np.asarray((times - times[0]).total_seconds()), f"seconds{since}"
    form, numbers = numbered(texts)
    if len(numbers) == len(texts) and "*" not in form:
        return np.array([numbers[row] for row in range(len(texts))]), ""
    unread = texts[min((each.isna() for each in readings), key=np.sum).argmax()]
    raise IclopsError(
        f"{where}: cannot tell the time '{unread}'; write the times as numbers, or as in "
        "2026-01-31 12:00:00"
    )
