"""Numbers as people type them."""

import polars as pl


def parse_numbers(series: pl.Series) -> pl.Series:
    """Read "7.5", " 7,5 " or "７．５" as Float64, with null for all that is not a finite number.

    "1,000" is null too: it is a thousand in one country and one in the next.
    """
    if not series.dtype.is_numeric():
        series = series.cast(pl.String)
    numbers = series.cast(pl.Float64, strict=False)
    if numbers.null_count() > series.null_count():
        typed = series.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        ambiguous = typed.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$")
        typed = typed.set(ambiguous.fill_null(False), None)
        numbers = typed.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)
