"""UDFs for a gene's correlation with a variable, partial if there are covariates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from comi_sql.catalog import (
    DOUBLE,
    INTEGER,
    TEXT,
    Analysis,
    Column,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters, rules
from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.design.designs import Design, for_mutations
from comi_sql.design.linear_designs import continuous_design
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import adjusted_for_itself, find_variable
from comi_sql.numerics.arrays import Floats, Labels, midranks
from comi_sql.numerics.tails import Z_95

from .core.declare import Columns, design_udf, struct
from .core.rows import Scan, Table
from .core.scan import Genes
from .design_summaries import confounded_by, describe_design
from .differential.fitting import OK, STATUSES, Fits, fit, fit_log2
from .differential.moderation import f_tail
from .groups import samples_at
from .ranks import rank_rows
from .signatures.parameters import METHOD

# Up to this many samples, Student's t gives Spearman's rho a p that is far too small.
_FEW = 30
# With this excess kurtosis, a few samples decide Pearson's r, and its p is far too small.
_HEAVY_TAILS = 5

CORRELATION = {"r": DOUBLE, "lower": DOUBLE, "upper": DOUBLE, "n": INTEGER, "p_value": DOUBLE}
METHODS = rules.one_of("pearson", "spearman")


class Correlations(NamedTuple):
    r: Floats
    df: Floats
    n: Floats
    status: Floats


@for_mutations
def correlation_design(request: CohortRequest) -> Design:
    rules.or_null(METHODS).check("method", request["method"])
    return request.cached(continuous_design)


def method_of(design: Design, *others: Floats) -> str:
    """The one that is asked for. Else it is Pearson's, unless the design's variable or one of the
    `others` is so skewed that a few samples would decide r."""
    is_skewed = any(map(_has_heavy_tails, (design.model.matrix.values[-1], *others)))
    return str(design.request["method"] or ("spearman" if is_skewed else "pearson"))


def _has_heavy_tails(x: Floats) -> bool:
    x = x - x.mean()
    return bool((x**4).mean() > (3 + _HEAVY_TAILS) * (x**2).mean() ** 2)


def scan_correlation(genes: Genes) -> Columns:
    design = genes.design
    return _tested(
        design,
        method_of(design),
        lambda: fit_log2(genes),
        lambda: rank_rows(genes.scaled, design.sample_index),
    )


@design_udf(struct(method=TEXT))
def correlation_method(design: Design) -> Columns:
    return {"method": method_of(design)}


def correlations_of(values: Floats, design: Design, method: str) -> Columns:
    """Of a few rows by the design's samples, with its variable."""
    return _tested(
        design,
        method,
        lambda: fit(values, design.model.matrix),
        lambda: np.array([midranks(row) for row in values]),
    )


def correlation_points(request: CohortRequest) -> Columns:
    """The samples that have both variables, each with the correlation of all."""
    design = request.cached(correlation_design)
    x, y = (find_variable(request, request[n], gene_first=True) for n in ("variable", "gene_name"))
    if y.name in design.model.adjusted_for:
        raise adjusted_for_itself(y.name)
    values = design.values_of(y)
    is_known = ~np.isnan(values)
    # A gene's correlation must be the one that the scan gives.
    method = method_of(design, *([values[is_known]] if is_known.any() and not y.assay else []))
    found = correlations_of(values[np.newaxis], design, method)
    same = {name: found[name][0] for name in CORRELATION} | {
        "adjusted_for": design.model.adjusted_for_text,
        "method": method,
        "averaged_by": ", ".join(design.model.averaged_by) or None,
    }
    return samples_at(request, design.sample_index[is_known]) | {
        "x": design.values_of(x)[is_known],
        "y": values[is_known],
        **{name: [value] * is_known.sum() for name, value in same.items()},
    }


def _tested(
    design: Design, method: str, linear: Callable[[], Fits], ranks: Callable[[], Floats]
) -> Columns:
    terms = design.model.matrix
    if method == "spearman":
        found = columns_of(_of_fits(_fit_ranks(ranks(), terms)), is_ranked=True)
        return found | {"p_model": found["p_value"]}
    found = columns_of(_of_fits(linear()), is_ranked=False)
    found["p_model"] = found["p_value"]
    if _has_heavy_tails(terms.values[-1]):
        veto = columns_of(_of_fits(_fit_ranks(ranks(), terms)), is_ranked=True)
        larger = np.maximum(found["p_value"], np.nan_to_num(veto["p_value"]))
        found["p_value"] = np.where(found["r"] * veto["r"] < 0, 1, larger)
    return found


def _of_fits(fits: Fits) -> Correlations:
    found, df = fits.records, np.where(fits.status == OK, fits.records["df"], np.nan)
    share = found["explained"] / (found["explained"] + found["variance"] * df)
    return Correlations(np.copysign(np.sqrt(share), found["estimate"]), df, found["n"], fits.status)


def columns_of(found: Correlations, is_ranked: bool) -> Columns:
    r, df = found.r, found.df
    with np.errstate(divide="ignore", invalid="ignore"):
        p = f_tail(df * r * r / (1 - r * r), np.ones(len(r)), df)
        # Fisher's z, whose variance for ranks is Bonett and Wright's.
        margin = Z_95 * np.sqrt((1 + is_ranked * r * r / 2) / (df - 1))
        lower, upper = (np.tanh(np.arctanh(r) + side * margin) for side in (-1, 1))
    if is_ranked and (is_few := df + 2 <= _FEW).any():
        p[is_few] = _few_ranks_p(r[is_few], df[is_few] + 2)
    status = Labels(found.status, STATUSES)
    return {"r": r, "lower": lower, "upper": upper, "n": found.n, "p_value": p, "status": status}


def _fit_ranks(ranks: Floats, terms: BlockedMatrix) -> Fits:
    """The terms are ranked too, among the samples in which the gene has a value."""
    fits = fit(ranks, terms._replace(values=ranked(terms.values)))
    for row in np.flatnonzero(fits.records["n"] < ranks.shape[1]):
        is_known, matrix = ~np.isnan(ranks[row]), np.zeros_like(terms.values)
        matrix[:, is_known] = ranked(terms.values[:, is_known])
        again = fit(ranks[row : row + 1], terms._replace(values=matrix))
        fits.records[row], fits.status[row] = again.records[0], again.status[0]
    return fits


def ranked(matrix: Floats) -> Any:
    """Each row's ranks, centred."""
    return np.reshape([midranks(row) for row in matrix], matrix.shape) - (matrix.shape[1] + 1) / 2


def _few_ranks_p(r: Floats, n: Floats) -> Any:
    """From the symmetric beta law that has rho's exact variance and kurtosis, and no less than
    that of the one best order."""
    from scipy.special import betainc, factorial

    kurtosis = 3 * (25 * n**3 - 38 * n**2 - 35 * n + 72) / (25 * n * (n * n - 1))
    shape = 1.5 * (kurtosis - 1) / (3 - kurtosis)
    reach, half_step = np.sqrt((2 * shape + 1) / (n - 1)), 6 / (n**3 - n)
    tail = betainc(shape, shape, np.clip((1 - (abs(r) - half_step) / reach) / 2, 0, 0.5))
    return 2 * np.clip(tail, 1 / factorial(n), 0.5)


_CORRELATION_METHOD = Column("method", TEXT, "'pearson' or 'spearman'.")

declare(
    Analysis(
        name="correlation_scan",
        topic="correlation",
        question="Which genes go with a gene or a number?",
        description="One row per gene: its correlation with a variable in the tumors, by method := "
        "'pearson' on log2 values or by 'spearman'. NULL is Pearson's, but Spearman's for a very "
        "skewed variable. It is partial for any batches and for adjust_for.",
        example="FROM correlation_scan({cohort}, {gene}) ORDER BY abs(r) DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            parameters.VARIABLE,
            METHOD.with_default(None),
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.R,
            columns.R_LOWER,
            columns.R_UPPER,
            Column(
                "n",
                INTEGER,
                "Samples that have a value of the gene, the variable and every covariate.",
            ),
            columns.P_VALUE,
            columns.Q_VALUE,
            columns.STATUS,
            columns.VARIABLE,
            columns.ADJUSTED_FOR,
            columns.CONFOUNDED_BY,
            columns.N_DROPPED,
            columns.P_MODEL,
            _CORRELATION_METHOD,
            columns.AVERAGED_BY,
        ],
        rows=Scan(
            scan_correlation,
            correlation_design,
            summaries=[describe_design, confounded_by, correlation_method],
        ),
        methods="Each gene was correlated with the variable, by the coefficient that the column "
        "method names. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="correlation_points",
        topic="correlation",
        description="One row per sample: two variables, each row with the correlation that "
        "correlation_scan gives. The second may be any variable too.",
        example="FROM correlation_points({cohort}, {gene}, {gene}) LIMIT 5",
        parameters=[
            parameters.COHORT_NAME,
            parameters.VARIABLE,
            parameters.GENE_NAME,
            METHOD.with_default(None),
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
        ],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column("x", DOUBLE, "The first variable, not adjusted. A gene's is its log2_value."),
            Column("y", DOUBLE, "The second variable."),
            columns.R,
            columns.R_LOWER,
            columns.R_UPPER,
            columns.N,
            columns.P_VALUE,
            columns.ADJUSTED_FOR,
            _CORRELATION_METHOD,
            columns.AVERAGED_BY,
        ],
        rows=Table(correlation_points),
        figure=StandardFigure("scatter"),
        methods="The two variables were correlated, by the coefficient that the column method "
        "names.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
