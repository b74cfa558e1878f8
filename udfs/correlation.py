"""UDFs for a gene's correlation with a variable, partial if there are covariates."""

from typing import Any

import numpy as np

from comi_sql.design import rules
from comi_sql.design.choice import Choice
from comi_sql.design.designs import Design, design
from comi_sql.design.levels import gradient
from comi_sql.design.terms import Terms
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError

from .core.arrays import Floats, Labels
from .core.declare import DOUBLE, INTEGER, TEXT, Columns, struct, table_udf
from .core.scan import Genes, scan_udf
from .core.tails import Z_95
from .differential.fitting import OK, STATUSES, Fits, fit, fit_log2
from .differential.moderation import f_tail
from .groups import SAMPLE, samples_at
from .ranks import midranks, rank_rows

# Up to this many samples, Student's t gives Spearman's rho a p that is far too small.
_FEW = 30
_CORRELATION = {"r": DOUBLE, "lower": DOUBLE, "upper": DOUBLE, "n": INTEGER, "p_value": DOUBLE}


@design
def correlated(choice: Choice) -> Design:
    rules.one_of("pearson", "spearman").check("method", choice["method"])
    return choice.made(gradient)


@scan_udf(struct(**_CORRELATION, status=TEXT))
def scan_correlation(genes: Genes) -> Columns:
    own = genes.design
    if own.choice["method"] == "spearman":
        return _columns(_fit_ranks(rank_rows(genes.scaled, own.places), own), is_ranked=True)
    return _columns(fit_log2(genes), is_ranked=False)


@table_udf(struct(**SAMPLE, x=DOUBLE, y=DOUBLE, **_CORRELATION, adjusted_for=TEXT))
def correlation_points(choice: Choice) -> Columns:
    """The samples that have both variables, each with the correlation of all."""
    own, other = (
        choice.made(correlated),
        find_variable(choice, choice["gene_name"], gene_first=True),
    )
    if other.name in own.settings.adjusted_for:
        raise ComiError(f"{other.name!r} cannot be adjusted for itself.")
    x = find_variable(choice, choice["variable"], gene_first=True).modelled[own.places]
    y, is_ranked = other.modelled[own.places], choice["method"] == "spearman"
    fits = _fit_ranks(midranks(y)[None], own) if is_ranked else fit(y[None], own.settings.terms)
    found, is_known = _columns(fits, is_ranked), ~np.isnan(y)
    return samples_at(choice, own.places[is_known]) | {
        "x": x[is_known],
        "y": y[is_known],
        **{name: np.repeat(found[name], is_known.sum()) for name in _CORRELATION},
        "adjusted_for": [", ".join(own.settings.adjusted_for) or None] * is_known.sum(),
    }


def _columns(fits: Fits, is_ranked: bool) -> Columns:
    found, df = fits.records, np.where(fits.status == OK, fits.records["df"], np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = found["explained"] / (found["explained"] + found["variance"] * df)
        r = np.copysign(np.sqrt(share), found["estimate"])
        p = f_tail(df * share / (1 - share), found["tested_df"], df)
        # Fisher's z, whose variance for ranks is Bonett and Wright's (Psychometrika 2000).
        margin = Z_95 * np.sqrt((1 + is_ranked * share / 2) / (df - 1))
        lower, upper = (np.tanh(np.arctanh(r) + side * margin) for side in (-1, 1))
    if is_ranked and (is_few := df + 2 <= _FEW).any():
        p[is_few] = _few_ranks_p(r[is_few], df[is_few] + 2)
    status = Labels(fits.status, STATUSES)
    return {"r": r, "lower": lower, "upper": upper, "n": found["n"], "p_value": p, "status": status}


def _fit_ranks(ranks: Floats, own: Design) -> Fits:
    """The terms are ranked too, among the samples in which the gene has a value."""
    terms: Terms = own.settings.terms
    fits = fit(ranks, terms._replace(matrix=_ranked(terms.matrix)))
    for row in np.flatnonzero(fits.records["n"] < ranks.shape[1]):
        is_known, matrix = ~np.isnan(ranks[row]), np.zeros_like(terms.matrix)
        matrix[:, is_known] = _ranked(terms.matrix[:, is_known])
        again = fit(ranks[row : row + 1], terms._replace(matrix=matrix))
        fits.records[row], fits.status[row] = again.records[0], again.status[0]
    return fits


def _ranked(matrix: Floats) -> Any:
    return np.array([midranks(row) for row in matrix]) - (matrix.shape[1] + 1) / 2


def _few_ranks_p(r: Floats, n: Floats) -> Any:
    """From the symmetric beta law that has rho's exact variance and kurtosis, and no less
    than that of the one best order."""
    from scipy.special import betainc, factorial

    kurtosis = 3 * (25 * n**3 - 38 * n**2 - 35 * n + 72) / (25 * n * (n * n - 1))
    shape = 1.5 * (kurtosis - 1) / (3 - kurtosis)
    reach, half_step = np.sqrt((2 * shape + 1) / (n - 1)), 6 / (n**3 - n)
    tail = betainc(shape, shape, np.clip((1 - (abs(r) - half_step) / reach) / 2, 0, 0.5))
    return 2 * np.clip(tail, 1 / factorial(n), 0.5)
