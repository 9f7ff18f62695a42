"""What repeats in a date: its weekday, its season, its time of day and its day of the year."""

import numpy as np

YEAR = 365.2425
DAYS_OF_THE_YEAR = 12 * 31


def with_calendar(x: np.ndarray, dates: tuple[int, ...]) -> np.ndarray:
    """`dates` are the columns that count days since 1970. An unknown one has unknown parts."""
    if not dates:
        return x
    return np.hstack([x, *(_parts(x[:, [column]].astype(float)) for column in dates)])


def _parts(days: np.ndarray) -> np.ndarray:
    weekdays = np.where(np.isnan(days), np.nan, np.floor(days) % 7 == np.arange(7))
    turns = np.hstack([days / YEAR % 1, days % 1])
    return np.hstack([weekdays, turns, np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])


def days_of_the_year(days: np.ndarray) -> np.ndarray:
    """A number for each month and day, so that a holiday has the same every year. 0: unknown."""
    dates = np.floor(np.nan_to_num(days).clip(-1e7, 1e7)).astype("M8[D]")
    months = dates.astype("M8[M]")
    numbers = 31 * (months.astype(int) % 12) + (dates - months).astype(int)
    return np.where(np.isnan(days), 0, numbers + 1)
