"""Running the checks in a null, and whether their findings are as rare as chance allows."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import binom

import comi_sql

from .nulls import ENDPOINTS

RATE = 0.05
# A check that keeps its rate fails about this often, since its draws are random too.
_FALSE_ALARMS, _STANDARD_ERRORS = 0.001, 3.5


class Tally(NamedTuple):
    """For each draw: its calls, and the shares of its tests with p < 0.05, with p < 0.001, and with
    an interval that misses. `tests` counts the rows of all draws."""

    calls: list[int]
    under_5_percent: list[float]
    under_1_per_mille: list[float]
    missing: list[float]
    tests: int

    @property
    def draws_with_calls(self):
        return np.count_nonzero(self.calls)

    @property
    def faults(self):
        """What is more frequent than it should be, in words."""
        faults = []
        if self.draws_with_calls > binom.isf(_FALSE_ALARMS, len(self.calls), RATE):
            faults.append(f"calls in {self.draws_with_calls} of {len(self.calls)} draws")
        for name, shares, rate in (
            ("p < 0.05", self.under_5_percent, RATE),
            ("p < 0.001", self.under_1_per_mille, 0.001),
            ("a missing interval", self.missing, RATE),
        ):
            if shares and _exceeds(shares, rate, self.tests):
                faults.append(f"{name} in {np.mean(shares):.2%} of the tests")
        return faults


def _exceeds(shares, rate, tests):
    """Tests of one draw go together, so the draws give the standard error, if that is larger."""
    if np.mean(shares) * tests <= binom.isf(_FALSE_ALARMS, tests, rate):
        return False
    return np.mean(shares) - _STANDARD_ERRORS * np.std(shares) / math.sqrt(len(shares)) > rate


def tallies(null, checks, tumors, scratch, draws, seed=0, **options):
    """Each check's `Tally`, by its title. A study has eight draws, so more take several studies."""
    rng, results = np.random.default_rng(seed), {check.title: [] for check in checks}
    for first in range(0, draws, len(ENDPOINTS)):
        folder = scratch / f"{null.__name__} {first}" / "study"
        folder.parent.mkdir(parents=True)
        made = null(tumors, folder, rng, first, **options)
        with comi_sql.connect(folder) as con:
            con.execute("SET enable_progress_bar = false")
            for check in checks:
                asked = made[:1] if check.is_of_study else made
                results[check.title] += [_rows(con, check, draw, tumors) for draw in asked]
    return {title: _tally(tables) for title, tables in results.items()}


def _rows(con, check, draw, tumors):
    sql = check.sql.format(
        asked="'C', variables := $variables",
        groups="group_by := 'arm', control := 'b', target := 'a'",
        follow_up=f"endpoint := '{draw.endpoint}'",
        endpoint=draw.endpoint,
        adjusting=draw.adjusting,
        survival=math.exp(-12 * tumors.death_rate),
    )
    parameters = {"variables": draw.variables, "genes": draw.genes}
    used = {name: value for name, value in parameters.items() if f"${name}" in sql}
    return con.sql(sql, params=used).pl()


def _tally(tables):
    def shares(column, condition):
        found = (table.select(condition.mean()).item() for table in tables if column in table)
        return [share for share in found if share is not None]

    return Tally(
        [table["is_call"].sum() if "is_call" in table else 0 for table in tables],
        shares("p_value", pl.col("p_value") < 0.05),
        shares("p_value", pl.col("p_value") < 0.001),
        shares("misses", pl.col("misses")),
        sum(map(len, tables)),
    )
