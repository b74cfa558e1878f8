"""Who trains a signature, and who tests it."""

import hashlib
from typing import NamedTuple

import numpy as np

from comi_sql.design import rules
from comi_sql.design.choice import Choice
from comi_sql.design.designs import Design, design
from comi_sql.design.follow_up import Outcomes, model_of, outcomes
from comi_sql.design.parameters import ALL_COHORTS, parameter
from comi_sql.design.terms import Question, terms_of
from comi_sql.errors import ComiError

from ..core.arrays import Ints

parameter(
    "test_cohort",
    None,
    rules.or_null(rules.TEXT),
    "The cohort on which a signature is tested. NULL is cross-validation.",
)
parameter("folds", 5, rules.whole(2, 20), "How many folds of cross-validation, up to 20.")

_MOST_GENES = 500


class Side(NamedTuple):
    """The tumors and normals that a fold trains or is tested on."""

    choice: Choice
    places: Ints

    @property
    def is_tumor(self) -> np.typing.NDArray[np.bool_]:
        return np.asarray(self.choice.states[self.places] == "tumor")

    @property
    def outcomes(self) -> Outcomes:
        """NaN where the cohort has no such follow-up, but the first cohort's endpoint must be."""
        choice = self.choice
        if choice["endpoint"].upper() in choice.cohort.endpoints:
            return Outcomes(*(column[self.places] for column in choice.made(outcomes)))
        return Outcomes(*np.full((2, len(self.places)), np.nan))


def folds(choice: Choice) -> list[tuple[Side, Side]]:
    """With a test cohort or given weights there is one fold. Else patients are dealt into folds,
    evenly by event and by having a normal."""
    if ALL_COHORTS in (choice["cohort_name"], choice["test_cohort"]):
        raise ComiError("signature_validation takes one cohort, and one test_cohort.")
    rules.one_of("comi", "cox").check("method", choice["method"])
    if choice["weights"] is not None and choice["genes"] is None:
        raise ComiError("weights needs genes.")
    if choice.cohort.endpoints:
        choice.made(outcomes)
    everyone = Side(choice, choice.places("tumor", "normal"))
    if choice["test_cohort"] not in (None, choice.cohort.name):
        other = choice.study.choice(choice.request, choice["test_cohort"])
        tested = Side(other, other.places("tumor", "normal"))
        _refuse_shared_patients(everyone, tested)
        return [(everyone, tested)]

    count = choice["folds"] if choice["weights"] is None else 1
    ids, own = np.unique(_patients(everyone), return_inverse=True)
    has_normal, events = np.bincount(own, ~everyone.is_tumor) > 0, np.full(len(ids), 2.0)
    np.fmin.at(events, own, everyone.outcomes.events)
    lots = [
        hashlib.md5(f"{choice['seed']}{patient}".encode(), usedforsecurity=False).hexdigest()
        for patient in ids
    ]
    dealt = ((np.argsort(np.lexsort((np.array(lots), events, has_normal))) + 1) % count)[own]
    return [
        (Side(choice, everyone.places[dealt != fold]), Side(choice, everyone.places[dealt == fold]))
        for fold in range(count)
    ]


@design
def training(choice: Choice) -> list[Design]:
    """For each fold, the samples on which its genes are chosen; none if the genes are given."""
    sides = [side for side, _ in choice.made(folds)]
    if choice["genes"] is not None:
        return []
    rules.whole(1, _MOST_GENES).check("size", choice["size"])
    make = _contrast if choice["method"] == "comi" else _model
    return [make(side, str(fold)) for fold, side in enumerate(sides)]


def _contrast(side: Side, part: str) -> Design:
    choice = side.choice
    if side.is_tumor.all() or not side.is_tumor.any():
        lack = "no states" if choice.cohort.is_experiment else "too few normals"
        raise choice.lacks(f"{lack} to choose genes by CoMI. Use method := 'cox', or give genes.")
    targets = side.is_tumor.astype(float)
    question = Question("state", ("normal", "tumor"), terms_of([targets], 1), (), 0)
    return Design(choice, choice["universe"] or "coding", side.places, targets, part, question)


def _model(side: Side, part: str) -> Design:
    places = side.places[~np.isnan(side.outcomes.months)]
    if len(places) < 2:
        raise side.choice.lacks("fewer than 2 tumors with follow-up to choose genes by.")
    own = model_of(side.choice, places)
    return Design(own.choice, own.universe, own.places, part=part, settings=own.settings)


def _patients(side: Side) -> np.typing.NDArray[np.object_]:
    return side.choice.cohort.samples["patient"][side.places]


def _refuse_shared_patients(*sides: Side) -> None:
    """Ids such as P1 are shared by chance, so they count only if most have the same follow-up."""
    shared = sorted(set(_patients(sides[0])) & set(_patients(sides[1])))
    a, b = (
        {p: (t, e) for p, t, e in zip(_patients(side), *side.outcomes, strict=True) if t >= 0}
        for side in sides
    )
    are_alike = [a[patient] == b[patient] for patient in a.keys() & b.keys()]
    if any(p.startswith("TCGA-") for p in shared) or sum(are_alike) > max(len(are_alike) / 2, 4):
        raise ComiError(f"Patient {shared[0]} is in both cohorts, so the test is not independent.")
