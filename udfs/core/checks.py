"""Checks on the lists that users pass to the functions."""

import numpy as np

from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Lists


def same_lengths(**lists: Lists) -> None:
    (first, a), *others = lists.items()
    for other, b in others:
        if not np.array_equal(a.offsets, b.offsets):
            row = np.flatnonzero(a.offsets != b.offsets)[0] - 1
            raise ComiError(
                f"The lists must have the same length, but {first} has "
                f"{np.diff(a.offsets)[row]} items and {other} has {np.diff(b.offsets)[row]}."
            )


def finite(name: str, values: Floats) -> None:
    _refuse(values, np.isinf(values), f"{name} must be finite or NULL")


def not_negative(name: str, values: Floats) -> None:
    _refuse(values, values < 0, f"{name} must not be negative")


def positive(name: str, values: Floats) -> None:
    _refuse(values, values <= 0, f"{name} must be above 0")


def share(name: str, values: Floats) -> None:
    _refuse(values, (values < 0) | (values > 1), f"{name} must be from 0 to 1")


def zero_or_one(name: str, values: Floats) -> None:
    wrong = (values != 0) & (values != 1) & ~np.isnan(values)
    _refuse(values, wrong, f"{name} must be 0 or 1, or false or true")


def follow_up(times: Floats, events: Floats) -> None:
    finite("A time", times)
    not_negative("A time", times)
    zero_or_one("An event", events)


def _refuse(values: Floats, wrong: np.typing.NDArray[np.bool_], rule: str) -> None:
    if wrong.any():
        raise ComiError(f"{rule}, but {values[wrong][0]:g} was found.")
