"""A gene's values on the scale that is screened, and the spreading of its undetected values.

docs/methods.md says how the `log2p1` scale departs from the bimodality paper. `options` is a record
that `options.options_record` made.
"""

import math

from comi_sql.numerics.arrays import Floats, Record
from comi_sql.numerics.compiler import inline, kernel
from comi_sql.numerics.elementary import log2
from comi_sql.numerics.vectors import count_at_least, count_non_missing, smallest_at_least

# The codes of `options.SCALES`.
LINEAR, LOG2, LOG10, LOG2P1 = range(1, 5)

# In doublings: how far below one read the undetected values are taken to lie, at least and at most.
_NARROWEST = 2.0
_WIDEST = 8.0
_ROUNDING = 1 + 1e-6
_TINY = 1e-12

# The value of a sample in which a gene is not detected, and what one read adds to it.
DetectionLimit = tuple[float, float]


@kernel
def on_scale(values: Floats, options: Record, scale: float, buffer: Floats) -> Floats:
    """Linear values on one of the scales, as the start of `buffer`. One that is left out is NaN."""
    x = buffer[: len(values)]
    if scale == LOG2P1:
        pseudocount = options["pseudocount"]
        for i in range(len(x)):
            x[i] = log2_value(values[i], pseudocount)
        return x
    min_expression = options["min_expression"]
    for i in range(len(x)):
        x[i] = math.nan if values[i] < min_expression else values[i]
    if scale != LINEAR:
        factor = math.log10(2) if scale == LOG10 else 1.0
        for i in range(len(x)):
            x[i] = factor * log2(x[i])
    return x


@inline
def log2_value(value: float, pseudocount: float) -> float:
    return log2(value * (1 / pseudocount) + 1 if pseudocount > 0 else value)


@kernel
def detection_limit(values: Floats, options: Record, scale: float) -> DetectionLimit:
    """A gene's `DetectionLimit`, from its linear values.

    It is NaN unless the scale is log2p1 and some value is at the floor. One read is the least step
    above the floor, unless that is more than a read can be worth. Then the gap is real, and the
    read is 0. A negative floor in the options stands for the gene's least value, if that is shared.
    """
    floor = options["floor"]
    if scale != LOG2P1 or math.isnan(floor):
        return math.nan, math.nan
    is_per_gene = floor < 0
    if is_per_gene:
        floor = smallest_at_least(values, -math.inf)
    above_floor = floor * _ROUNDING + _TINY
    n_at_floor = count_non_missing(values) - count_at_least(values, above_floor)
    if n_at_floor < (2 if is_per_gene else 1):
        return math.nan, math.nan
    least = smallest_at_least(values, above_floor)
    is_a_read = least < math.inf if is_per_gene else least - floor <= options["largest_read"]
    return floor, least - floor if is_a_read else 0.0


@kernel
def spread_undetected(x: Floats, limit: DetectionLimit, options: Record) -> None:
    """Spread the log values at the floor evenly, in place, over the range that they stand for.

    That range is below one read. Left as a spike, they would be cut off from the rest by a gap that
    the logarithm made, where no value could have fallen.
    """
    floor, read = limit
    if math.isnan(read):
        return
    pseudocount = options["pseudocount"]
    # The single reads go with them, since the gap between one read and two is as empty.
    bound = log2_value(floor * _ROUNDING + 1.5 * read, pseudocount) + _TINY
    top = bound if read else log2_value(max(options["expressed_level"], floor), pseudocount)
    n_undetected = len(x) - count_at_least(x, bound)
    width = _undetected_width(x, n_undetected, max(top, bound))
    n_spread = 0
    for i in range(len(x)):
        if x[i] < bound:
            x[i] = top - width * (n_spread + 0.5) / n_undetected
            n_spread += 1


@kernel
def _undetected_width(x: Floats, n_undetected: int, top: float) -> float:
    """How many doublings the undetected values are spread over.

    Where the other values run down into them, they are the tail of those, and no denser than the
    two bands above `top`.
    """
    above_first_band = count_at_least(x, top + _NARROWEST)
    above_second_band = count_at_least(x, top + 2 * _NARROWEST)
    in_first_band = len(x) - n_undetected - above_first_band
    in_second_band = above_first_band - above_second_band
    width = _NARROWEST * n_undetected / min(in_first_band, in_second_band)
    return width if _NARROWEST < width <= _WIDEST else _NARROWEST
