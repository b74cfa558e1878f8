"""UDFs for discretization and consensus mutual information (CoMI)."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from comi_sql.catalog import DOUBLE, DOUBLES, INTEGER, INTEGERS, TEXT
from comi_sql.design import rules
from comi_sql.design.designs import Design, design
from comi_sql.design.groups import comparison_design, is_all_tumors_against_normals
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Labels, Lists, Records, blank, fields, lists_of_matrix

from ..core import checks
from ..core.declare import Columns, scalar_udf, struct, udf
from ..core.scan import Genes, over_universe, scan_udf
from ..differential.fitting import remove_covariates
from . import kernel

SIGMA = parameter(
    "sigma", None, rules.or_null(rules.POSITIVE), "CoMI's mean SD, in place of the cohort's own."
)

_SCORE = struct(
    s_mi=DOUBLE,
    s_dist=DOUBLE,
    comi=DOUBLE,
    comi_normalized=DOUBLE,
    log2_fc=DOUBLE,
    n_control=INTEGER,
    n_target=INTEGER,
    status=TEXT,
)


@udf(INTEGERS, values=DOUBLES, is_tumor=DOUBLES, sigma=DOUBLE)
def discretize(values: Lists, is_tumor: Lists, sigma: Floats) -> Lists:
    """The symbol, 0 to 6, of each value in a user's list of log2 values."""
    _check_lists(values, is_tumor, sigma)
    return Lists(kernel.symbol_lists(*values, is_tumor.values, sigma), values.offsets)


@udf(_SCORE, values=DOUBLES, is_tumor=DOUBLES, sigma=DOUBLE)
def score(values: Lists, is_tumor: Lists, sigma: Floats) -> Columns:
    """CoMI and its two factors, for a user's list of log2 values."""
    _check_lists(values, is_tumor, sigma)
    scores = blank(len(sigma), kernel.SCORE)
    kernel.score_lists(*values, is_tumor.values, sigma, scores)
    return _score_columns(scores)


@design
def all_genes_comparison_design(request: CohortRequest) -> Design:
    """Two groups and every gene. The request's universe decides only the symbols' width."""
    return replace(request.cached(comparison_design), universe="all")


@scan_udf(INTEGERS)
def scan_symbols(genes: Genes) -> Lists:
    """Each gene's symbol in each of the design's samples."""
    sigma = sigma_of(genes.design.request)
    return lists_of_matrix(kernel.symbol_rows(adjusted_log2(genes), genes.design.targets, sigma))


@scan_udf(_SCORE)
def scan_comi(genes: Genes) -> Columns:
    """Each gene's CoMI between the design's two groups."""
    return scores_of(genes, sigma_of(genes.design.request))


def scores_of(genes: Genes, sigma: float) -> Columns:
    """Each gene's CoMI and the other columns of `_SCORE`, with symbols that are `sigma` wide."""
    scores = blank(len(genes), kernel.SCORE)
    kernel.score_rows(adjusted_log2(genes), genes.design.targets, float(sigma), scores)
    return _score_columns(scores)


def adjusted_log2(genes: Genes) -> Floats:
    """Genes by samples: the log2 values, less the effects of any covariates and pairs."""
    return remove_covariates(genes.log2(), genes.design.model.matrix)


@scalar_udf(DOUBLE, request_key=TEXT)
def mean_sd(request_key: str) -> float:
    return sigma_of(find_request(request_key))


def sigma_of(request: CohortRequest) -> float:
    """The symbols' width: the argument `sigma`, or else the mean SD of the universe's genes."""
    return float(request[SIGMA] or request.cached(_universe_mean_sd) or np.nan)


def mean_of_sds(batches: Iterable[Floats]) -> float | None:
    """The mean of batches of genes' SDs, or None if no gene has one."""
    sds = np.concatenate([np.empty(0), *batches])
    known = sds[~np.isnan(sds)]
    return float(known.mean()) if len(known) else None


def _universe_mean_sd(request: CohortRequest) -> float | None:
    groups = request.cached(comparison_design)
    if groups.universe == "coding" and is_all_tumors_against_normals(groups):
        from_import: float | None = request.assay.facts["mean_sd"]
        return from_import
    return over_universe(
        groups,
        "sd",
        lambda genes: kernel.sd_rows(adjusted_log2(genes)),
        mean_of_sds,
        ignores_arguments=True,
    )


def _check_lists(values: Lists, is_tumor: Lists, sigma: Floats) -> None:
    wrong = sigma[~(np.isfinite(sigma) & (sigma > 0))]
    if len(wrong):
        shown = "NULL" if np.isnan(wrong[0]) else f"{wrong[0]:g}"
        raise ComiError(f"sigma must be above 0, not {shown}.")
    checks.same_lengths(values=values, is_tumor=is_tumor)
    checks.finite("A value", values.values)
    checks.zero_or_one("is_tumor", is_tumor.values)


def _score_columns(scores: Records) -> Columns:
    return fields(scores) | {"status": Labels(scores["status"], kernel.STATUSES)}
