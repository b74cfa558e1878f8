"""The tumors that have follow-up, and their outcomes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ComiError, choices
from ..udfs.core.arrays import Floats, Ints
from .choice import Choice
from .designs import Design, for_mutations
from .lacking import LackingError


class Outcomes(NamedTuple):
    months: Floats
    events: Floats


def chosen_endpoint(wanted: Sequence[str] | None, endpoints: Sequence[str]) -> str:
    """Of a cohort's endpoints, the first that is wanted; or else one that it lacks."""
    names = [name.upper() for name in wanted or (endpoints if len(endpoints) == 1 else ["OS"])]
    return next((name for name in names if name in endpoints), names[0])


def endpoint_of(choice: Choice) -> str:
    return chosen_endpoint(choice["endpoint"], choice.cohort.endpoints)


def is_followed(choice: Choice) -> bool:
    return endpoint_of(choice) in choice.cohort.endpoints


def outcomes(choice: Choice) -> Outcomes:
    """For each of the cohort's samples, censored at the horizon. Only chosen tumors have any."""
    cohort, endpoint, horizon = choice.cohort, endpoint_of(choice), choice["horizon"] or math.inf
    if not cohort.endpoints and not choice.is_among_many:
        raise choice.lacks(
            "no survival data. Give its clinical table to comi-sql import with --clinical."
        )
    if not is_followed(choice):
        anywhere = sorted(set().union(*choice.study.snapshot.cohorts.values()))
        is_mistake = endpoint != "OS" and endpoint not in anywhere
        known = anywhere if choice.is_among_many and is_mistake else cohort.endpoints
        raise (ComiError if is_mistake else LackingError)(
            f"There is no endpoint {endpoint!r}. The endpoints are: {choices(endpoint, known)}."
        )
    months, events = cohort.follow_up(endpoint)
    is_tumor = np.zeros(len(months), bool)
    is_tumor[choice.places("tumor")] = True
    return Outcomes(
        np.where(is_tumor, np.minimum(months, horizon), np.nan),
        np.where(is_tumor, np.where(months > horizon, 0, events), np.nan),
    )


def followed_places(choice: Choice) -> Ints:
    return np.flatnonzero(~np.isnan(choice.made(outcomes).months))


@for_mutations
def followed(choice: Choice) -> Design:
    """In order of time, with their `Outcomes`."""
    (months, events), places = choice.made(outcomes), followed_places(choice)
    if len(places) < 2:
        raise choice.lacks("fewer than 2 tumors with follow-up to test.")
    places = places[np.argsort(months[places], kind="stable")]
    own = Outcomes(months[places], events[places])
    return Design(choice, choice["universe"] or "expressed", places, settings=own)
