"""The order in which a category's levels are shown, and the words that mark a control level."""

import math
import re

from . import rules

CONTROL = re.compile(
    r"controls?|ctrl|ctl|untreated|untrt|vehicle|dmso|placebo|mock|sham|wt|wild.?type|normal"
    r"|healthy|baseline|pre|before|no|negative|non.?responders?",
    re.IGNORECASE,
)
_GRADES = {"low": 1, "medium": 2, "middle": 2, "intermediate": 2, "high": 3}


def natural_order(level: str) -> tuple[bool, float, list[str]]:
    """A sort key that puts a control first, low before high, and T2 before T10."""
    number = rules.as_number(_GRADES.get(level.lower(), level))
    if math.isnan(number):
        number = math.inf
    pieces = re.split(r"(\d+)", level.lower())
    padded = [piece.zfill(20) if piece.isdigit() else piece for piece in pieces]
    return not CONTROL.fullmatch(level), number, padded
