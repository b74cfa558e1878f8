"""Log-rank tests of a block of genes, which share one follow-up.

Matrices are genes by patients, with NaN where missing. The patients may come in any order.
"""

import numpy as np

from comi_sql.design import parameters, rules
from comi_sql.design.follow_up import FollowUp, endpoint_of
from comi_sql.design.variables import GENOTYPES, unused_split
from comi_sql.numerics.arrays import Flags, Floats, Labels, Records, blank, fields
from comi_sql.numerics.tails import (
    RARE_LEVEL,
    conservative_hazard_ratios,
    ratios,
    two_sided_p,
    z_of_p,
)

from ..core.declare import Columns
from ..core.scan import Genes
from ..cox.unbounded import is_bounded
from . import kernel, splits

HAZARD_RATIO_COLUMNS = ("hazard_ratio", "hr_lower", "hr_upper")
_SCAN_SPLITS = rules.one_of("median", "quartile", "best")


def scan_split(genes: Genes) -> Columns:
    """For each gene, the log-rank test and the hazard ratio of its high group against its low."""
    request = genes.design.request
    rule = _SCAN_SPLITS.check("split", request[parameters.SPLIT])
    group_names = ("low", "high")
    if request.assay.is_mutation:
        if rule != "median":
            raise unused_split(request)
        rule = "zero"
        group_names = GENOTYPES

    tests = logrank_of_splits(genes.linear(), genes.design.model, rule)
    if rule == "best":
        hazard_ratios = ratios(tests["beta"] * best_cut_shrinkage(tests), tests["se"])
    else:
        hazard_ratios = split_hazard_ratios(tests)
    is_high_worse = np.where(tests["chi2"] > 0, tests["excess_high"] > 0, np.nan)
    return {
        **tests,
        **hazard_ratios,
        "worse": Labels(is_high_worse, group_names),
        "endpoint": Labels(np.zeros(len(genes)), [endpoint_of(request)]),
    }


def logrank_of_splits(values: Floats, follow_up: FollowUp, rule: str) -> Columns:
    """Cut each gene by one of `splits.RULES`, and return the columns of its `TEST` and `SPLIT`."""
    values, follow_up = _sorted_by_time(values, follow_up)
    tests = blank(len(values), kernel.TEST)
    cuts = blank(len(values), splits.SPLIT)
    splits.split_genes(values, *follow_up, splits.RULES.index(rule), tests, cuts)

    with np.errstate(invalid="ignore"):
        share_high = cuts["n_high"] / tests["n"]
    indicator_sd = np.sqrt(share_high * (1 - share_high))
    is_unbounded = ~is_bounded(cuts["se"] * indicator_sd)
    cuts["beta"][is_unbounded] = cuts["se"][is_unbounded] = np.nan
    if rule == "best":  # A standard error would take no account of the search for the cut.
        cuts["se"] = np.nan
    return logrank_columns(tests) | fields(cuts)


def logrank_of_two_groups(is_high: Flags, follow_up: FollowUp) -> Columns:
    """One row of `logrank_of_splits`, for two groups that are given."""
    return logrank_of_splits(is_high[np.newaxis].astype(float), follow_up, "zero")


def logrank_of_groups(
    groups: Floats, n_groups: int, follow_up: FollowUp
) -> tuple[Columns, Records]:
    """Test each gene's groups, which are numbered from 0.

    Returns the columns of each gene's `TEST`, and `GROUP` records as genes by groups.
    """
    groups, follow_up = _sorted_by_time(groups, follow_up)
    tests = blank(len(groups), kernel.TEST)
    summaries = blank(len(groups) * n_groups, kernel.GROUP).reshape(len(groups), n_groups)
    kernel.logrank_genes(groups, *follow_up, tests, summaries)
    return logrank_columns(tests), summaries


def logrank_columns(tests: Records) -> Columns:
    """The columns of `TEST` records, with each status as its name."""
    return fields(tests) | {"status": Labels(tests["status"], kernel.STATUSES)}


def split_hazard_ratios(tests: Columns) -> Columns:
    """The hazard ratios of `logrank_of_splits`, with intervals that agree with the log-rank p."""
    is_rare = np.minimum(tests["n_high"], tests["n"] - tests["n_high"]) < RARE_LEVEL
    wald_p_value = two_sided_p(tests["beta"] / tests["se"])
    estimates = conservative_hazard_ratios(
        tests["beta"], tests["se"], wald_p_value, tests["p_value"], is_rare
    )
    return {name: estimates[name] for name in HAZARD_RATIO_COLUMNS}


def best_cut_shrinkage(tests: Columns) -> Floats:
    """The factor for each best cut's log hazard ratio, which overstates.

    It is the share of the cut's z that is left once the search for it is allowed for.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.fmin(z_of_p(tests["p_value"]) / np.sqrt(tests["chi2"]), 1))


def _sorted_by_time(values: Floats, follow_up: FollowUp) -> tuple[Floats, FollowUp]:
    """Put the patients by stratum and then by rising time, as the kernels take them."""
    order = np.lexsort((follow_up.months, follow_up.strata))
    if (np.diff(order) < 0).any():  # A scan's patients are sorted, which saves this copy.
        values = values[:, order]
    return np.ascontiguousarray(values), FollowUp(*(column[order] for column in follow_up))
