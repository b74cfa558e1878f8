"""UDFs that test a signature on patients whom it has not seen."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from comi_sql.design.choice import Choice
from comi_sql.errors import ComiError

from ..comi import scores_of
from ..core.arrays import Floats, Lists, offsets_of, rows_of
from ..core.declare import (
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    TEXTS,
    Columns,
    scalar_udf,
    struct,
    table_udf,
    udf,
)
from ..core.scan import Genes, scan_udf
from ..cox import model, scan_cox
from ..signatures import found, weighted, z_scores
from .folds import Side, folds

# The ridge penalty of a risk score, on z-scores, per patient.
_PENALTY = 0.1

_TESTED = struct(
    fold=INTEGER, is_normal=BOOLEAN, months=DOUBLE, event=DOUBLE, tumor_score=DOUBLE, risk=DOUBLE
)
_TRIAL = struct(
    tested_on=TEXT,
    folds=INTEGER,
    n_genes=INTEGER,
    missing_genes=TEXTS,
    has_normals=BOOLEAN,
    has_events=BOOLEAN,
    tested=pa.list_(_TESTED),
)


class _Member(NamedTuple):
    """A gene of a signature, as it was named, and as each cohort names it."""

    name: str
    trained: str | None
    tested: str | None
    weight: float | None

    @property
    def is_used(self) -> bool:
        return bool(self.tested and (self.trained or self.weight is not None))


@scan_udf(DOUBLE)
def scan_strength(genes: Genes) -> Any:
    """What a fold chooses its genes by: CoMI, or the size of Wald's statistic."""
    choice = genes.design.choice
    if choice["method"] == "comi":
        return scores_of(genes, choice.assay.facts["mean_sd"] or np.nan)["comi"]
    fits = scan_cox(genes)
    return abs(fits["beta"] / fits["se"])


@table_udf(_TRIAL, chosen=pa.list_(struct(fold=INTEGER, genes=TEXTS)))
def try_signature(choice: Choice, chosen: list[dict[str, Any]] | None) -> Columns:
    """One row, with the scores of every sample that a fold was tested on."""
    sides, genes = choice.made(folds), {own["fold"]: own["genes"] for own in chosen or ()}
    test = sides[0][1].choice
    members = [_members(choice, test, genes.get(fold, [])) for fold in range(len(sides))]
    used = [[member for member in own if member.is_used] for own in members]
    if not any(used):
        raise ComiError(
            "No gene of the signature is in both cohorts. "
            "If one has only ids, import it with --genes."
        )
    parts = [_scores(fold, own, *sides[fold]) for fold, own in enumerate(used) if own]
    tested = {name: np.concatenate([own[name] for own in parts]) for name in _TESTED.names}
    needed = list(zip(*sides, strict=True))[choice["weights"] is not None :]
    return {
        "tested_on": [test.cohort.name],
        "folds": [len(sides)],
        "n_genes": [len(used[0])],
        "missing_genes": [sorted({m.name for own in members for m in own if not m.is_used})],
        "has_normals": [all(any(not s.is_tumor.all() for s in each) for each in needed)],
        "has_events": [all(any(1 in s.outcomes.events for s in each) for each in needed)],
        "tested": Lists(tested, offsets_of([len(tested["fold"])])),
    }


def _members(train: Choice, test: Choice, chosen: list[str]) -> list[_Member]:
    names = train["genes"] or chosen[: train["size"]]
    trained, tested = found(train, names), found(test, names)
    weights: list[Any] = [None] * len(names)
    if train["genes"]:
        given, _ = (weighted(train, own) for own in (trained, tested))
        weights = weights if train["weights"] is None else given
    tested = [own or twin for own, twin in zip(tested, found(test, trained), strict=True)]
    return sorted(map(_Member, names, trained, tested, weights), key=lambda member: member.name)


def _scores(fold: int, members: list[_Member], train: Side, test: Side) -> Columns:
    if members[0].weight is None:
        genes = [str(member.trained) for member in members]
        z = np.nan_to_num(z_scores(train.choice, genes, train.places)).T
        for_state, for_risk = (
            _classifier_weights(z, train.is_tumor),
            _risk_weights(z, *train.outcomes),
        )
    else:
        for_state = for_risk = np.array([member.weight for member in members])
    z = z_scores(test.choice, [str(member.tested) for member in members], test.places).T
    # A value filled in would be tested as if it had been measured.
    is_whole = ~np.isnan(z).any(axis=1)
    columns = (
        *(np.full(len(z), fold), ~test.is_tumor, *test.outcomes),
        *((z * weights).sum(axis=1) for weights in (for_state, for_risk)),
    )
    return {name: column[is_whole] for name, column in zip(_TESTED.names, columns, strict=True)}


def _classifier_weights(z: Floats, is_tumor: Any) -> Any:
    """Those of a ridge logistic regression; NaN unless both classes are there."""
    from sklearn.linear_model import LogisticRegression

    if len(set(is_tumor)) < 2:
        return np.full(z.shape[1], np.nan)
    return LogisticRegression(class_weight="balanced", max_iter=1000).fit(z, is_tumor).coef_[0]


def _risk_weights(z: Floats, time: Floats, event: Floats) -> Any:
    """Those of a ridge Cox model on the samples with a time; NaN if none has an event."""
    followed = np.flatnonzero(~np.isnan(time))
    followed = followed[np.lexsort((event[followed], -time[followed]))]
    if not event[followed].any() or not np.ptp(z[followed], axis=0).any():
        return np.full(z.shape[1], np.nan)
    patients = np.column_stack([time, event, np.zeros(len(z))])[followed]
    return np.nan_to_num(model.fit(patients, z[followed], _PENALTY)[0]["beta"])


@udf(DOUBLE, patients=pa.list_(struct(t=DOUBLE, e=DOUBLE, x=DOUBLE)))
def concordance(patients: Lists) -> Floats:
    return np.array([model.concordance(own["t"], own["e"], own["x"]) for own in rows_of(patients)])


@scalar_udf(DOUBLE, chi2=DOUBLE)
def chi2_p_value(chi2: float | None) -> float | None:
    """The upper tail of chi-square on one degree of freedom."""
    return None if chi2 is None else math.erfc(math.sqrt(chi2 / 2))
