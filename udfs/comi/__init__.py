"""UDFs for discretization and CoMI."""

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
from comi_sql.numerics.arrays import (
    Floats,
    Ints,
    Labels,
    Lists,
    Records,
    blank,
    fields,
    lists_of_matrix,
)

from ..core import checks
from ..core.declare import Columns, scalar_udf, struct, udf
from ..core.scan import Genes, over_universe, scan_udf
from ..differential.fitting import adjusted
from . import kernel

SIGMA = parameter(
    "sigma", None, rules.or_null(rules.POSITIVE), "CoMI's mean SD, in place of the cohort's own."
)

_SCORE = {
    **dict.fromkeys(("s_mi", "s_dist", "comi", "comi_normalized", "log2_fc"), DOUBLE),
    "n_control": INTEGER,
    "n_target": INTEGER,
    "status": TEXT,
}


@udf(INTEGERS, values=DOUBLES, is_tumor=DOUBLES, sigma=DOUBLE)
def discretize(values: Lists, is_tumor: Lists, sigma: Floats) -> Lists:
    """The symbol, 0 to 6, of each of a list of log values."""
    return Lists(
        kernel.symbol_rows(*values, *_checked(values, is_tumor, sigma), sigma), values.offsets
    )


@udf(struct(**_SCORE), values=DOUBLES, is_tumor=DOUBLES, sigma=DOUBLE)
def score(values: Lists, is_tumor: Lists, sigma: Floats) -> Columns:
    """CoMI and its two factors for a list of log values."""
    out = blank(len(sigma), kernel.SCORE)
    kernel.score_rows(*values, *_checked(values, is_tumor, sigma), sigma, out)
    return _columns(out)


@design
def all_genes_comparison_design(request: CohortRequest) -> Design:
    """Every gene has symbols. The universe gives only their width."""
    return replace(request.cached(comparison_design), universe="all")


@scan_udf(INTEGERS)
def scan_symbols(genes: Genes) -> Lists:
    """A gene's symbol in each of the design's samples."""
    values, sigma = compared_values(genes), genes.each(sigma_of(genes.design.request))
    symbols = kernel.symbol_rows(*values, genes.design.targets, genes.starts, sigma)
    return Lists(symbols, values.offsets)


@scan_udf(struct(**_SCORE))
def scan_score(genes: Genes) -> Columns:
    """A gene's CoMI between the design's two groups."""
    return scores_of(genes, sigma_of(genes.design.request))


def scores_of(genes: Genes, sigma: float) -> Columns:
    own, out = genes.design, blank(len(genes), kernel.SCORE)
    kernel.score_rows(*compared_values(genes), own.targets, genes.starts, genes.each(sigma), out)
    return _columns(out)


def compared_values(genes: Genes) -> Lists:
    """The log2 values, less the effects of any covariates and pairs."""
    return lists_of_matrix(adjusted(genes.log2(), genes.design.model.matrix))


@scalar_udf(DOUBLE, request_key=TEXT)
def mean_sd(request_key: str) -> float:
    return sigma_of(find_request(request_key))


def sigma_of(request: CohortRequest) -> float:
    """As given; else the mean SD of the universe's genes in the comparison's samples."""
    return float(request["sigma"] or request.cached(_mean_sd) or np.nan)


def mean_of(parts: Iterable[Floats]) -> float | None:
    sds = np.concatenate([np.empty(0), *parts])
    known = sds[~np.isnan(sds)]
    return float(known.mean()) if len(known) else None


def _mean_sd(request: CohortRequest) -> float | None:
    own = request.cached(comparison_design)

    if own.universe == "coding" and is_all_tumors_against_normals(own):
        stored: float | None = request.assay.facts["mean_sd"]
        return stored
    return over_universe(
        own,
        "sd",
        lambda genes: kernel.sd_rows(*compared_values(genes)),
        mean_of,
        ignores_arguments=True,
    )


def _checked(values: Lists, is_tumor: Lists, sigma: Floats) -> tuple[Floats, Ints]:
    if len(wrong := sigma[~(np.isfinite(sigma) & (sigma > 0))]):
        raise ComiError(f"sigma must be above 0, not {wrong[0]:g}.".replace("nan", "NULL"))
    checks.same_lengths(values=values, is_tumor=is_tumor)
    checks.finite("A value", values.values)
    checks.zero_or_one("is_tumor", is_tumor.values)
    return np.array(is_tumor.values), is_tumor.offsets


def _columns(out: Records) -> Columns:
    return fields(out) | {"status": Labels(out["status"], kernel.STATUSES)}
