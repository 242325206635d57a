"""Durations written as text: 1:02:03, 2 days 00:00:05, PT1H30M, 1h 30m."""

import polars as pl

_SECONDS = {
    "days?|d": 86_400,
    "hours?|hrs?|h": 3_600,
    "minutes?|mins?|m": 60,
    "seconds?|secs?|s": 1,
}
_SECONDS_AND_LESS = {**_SECONDS, "ms": 1e-3, "[uµ]s": 1e-6, "ns": 1e-9}
_PARTS = "".join(rf"(?:([0-9]+(?:\.[0-9]+)?) ?(?:{unit})[, +]*)?" for unit in _SECONDS_AND_LESS)
# Other forms, rewritten to 1h 30m. A bare 12:30 may be hours or minutes, and is left unread.
_FORMS = {
    r"^(-?)p([0-9]+d)?t|^(-?)p([0-9]+d)$": "$1$2$3$4",
    r"([0-9]+):([0-5][0-9]):([0-5][0-9](\.[0-9]+)?)$": "${1}h${2}m${3}s",
    r"^(-?[0-9]+):([0-5][0-9]\.[0-9]+)$": "${1}m${2}s",
}


def seconds_of(cells: pl.Series) -> pl.Series:
    """Null where a cell is no duration."""
    text = cells.str.to_lowercase().str.replace(r"(:[0-9]{2}),([0-9]+)$", "$1.$2")
    # Python and pandas write minus one hour as "-1 day, 23:00:00".
    days_alone = text.str.contains(r"^-[0-9]+ days?,? \+?[0-9]+:")
    for form, plain in _FORMS.items():
        text = text.str.replace(form, plain)
    parts = text.str.extract_groups(f"^-?{_PARTS}$").struct.unnest()
    days, *rest = (
        part.cast(pl.Float64) * length
        for part, length in zip(parts, _SECONDS_AND_LESS.values(), strict=True)
    )
    sign = 1 - 2 * text.str.starts_with("-").cast(pl.Float64)
    total = sign * days.fill_null(0) + sign.set(days_alone.fill_null(False), 1) * sum(
        part.fill_null(0) for part in rest
    )
    unread = parts.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return total.round(9).set(unread, None).alias(cells.name)


def as_durations(seconds: pl.Series) -> pl.Series:
    return (seconds * 1e9).round().cast(pl.Int64, strict=False).cast(pl.Duration("ns"))
