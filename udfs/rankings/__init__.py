"""UDFs that score genes by every ranking method, and that compare the rankings."""

import numpy as np

from comi_sql.catalog import DOUBLE, DOUBLES, INTEGERS
from comi_sql.design import rules
from comi_sql.design.parameters import parameter
from comi_sql.numerics import tails
from comi_sql.numerics.arrays import Floats, Lists, lists_of, midranks, rows_of

from ..comi import adjusted_log2, scan_comi
from ..core.declare import Columns, struct, udf
from ..core.scan import Genes, scan_udf
from ..differential.design_fits import fit_genes
from ..differential.scans import TWO_GROUP_FIT, two_group_columns
from ..differential.welch_copa import copa, welch_t

# sql/rankings.sql lists the methods' scores in this order.
RANKING_METHODS = (
    "comi",
    "fold_change",
    "t_test",
    "student_t",
    "welch_t",
    "sam",
    "copa",
    "s_mi",
    "s_dist",
)
_COMI_METHODS = ("comi", "s_mi", "s_dist")
_OPTIONAL_SCORES = ("welch_t", "copa", *_COMI_METHODS)

METHODS = parameter(
    "methods",
    list(RANKING_METHODS),
    rules.list_of(rules.one_of(*RANKING_METHODS), "methods"),
    "The ranking methods. `t_test` is the moderated t; `s_mi` and `s_dist` are CoMI's factors.",
    named_default="all_methods()",
)
CUTOFFS = parameter(
    "cutoffs",
    [50, 100, 200, 300, 400, 500, 1000, 2000],
    rules.list_of(rules.whole(1, 1_000_000), "numbers of genes"),
    "The numbers of top genes at which rankings are judged.",
    named_default="usual_cutoffs()",
)
TOP = parameter("top", 200, rules.whole(1, 1_000_000), "How many top genes count.")
ALPHA = parameter("alpha", 0.01, rules.SHARE, "The log-rank p under which a gene is prognostic.")


@scan_udf(struct(**TWO_GROUP_FIT, **dict.fromkeys(_OPTIONAL_SCORES, DOUBLE)))
def scan_methods(genes: Genes) -> Columns:
    """Each gene's limma fit and, for the methods that are requested, Welch's t, COPA and CoMI."""
    design = genes.design
    methods = set(design.request[METHODS])
    scores: Columns = dict.fromkeys(_OPTIONAL_SCORES, np.full(len(genes), np.nan))
    if methods & set(_COMI_METHODS):
        comi_scores = scan_comi(genes)
        scores |= {name: comi_scores[name] for name in _COMI_METHODS}
    if methods & {"welch_t", "copa"}:
        values = adjusted_log2(genes)
        if "welch_t" in methods:
            scores["welch_t"] = welch_t(values, design)
        if "copa" in methods:
            scores["copa"] = copa(values, design)
    return scores | two_group_columns(genes, fit_genes(genes, "limma"))


@udf(DOUBLE, a=DOUBLES, b=DOUBLES)
def spearman(a: Lists, b: Lists) -> Floats:
    """Spearman's rho of two lists, over the positions at which both have a value."""
    return np.array([_rho(x, y) for x, y in zip(rows_of(a), rows_of(b), strict=True)])


def _rho(x: Floats, y: Floats) -> float:
    has_both = ~np.isnan(x + y)
    mean_rank = (has_both.sum() + 1) / 2
    x = midranks(x[has_both]) - mean_rank
    y = midranks(y[has_both]) - mean_rank
    scale = np.sqrt((x * x).sum() * (y * y).sum())
    return float((x * y).sum() / scale) if scale else np.nan


@udf(INTEGERS, a=DOUBLES, b=DOUBLES, cutoffs=DOUBLES)
def shared_top(a: Lists, b: Lists, cutoffs: Lists) -> Lists:
    """For each cut-off, how many genes are within it in both of two lists of the genes' ranks."""
    rows = zip(rows_of(a), rows_of(b), rows_of(cutoffs), strict=True)
    return lists_of(np.searchsorted(np.sort(np.maximum(x, y)), ks, "right") for x, y, ks in rows)


@udf(DOUBLE, overlap=DOUBLE, size=DOUBLE, drawn=DOUBLE, universe=DOUBLE)
def overlap_p(overlap: Floats, size: Floats, drawn: Floats, universe: Floats) -> Floats:
    """The hypergeometric chance of at least this overlap between a set and the genes drawn."""
    return tails.hypergeometric_rows(overlap, size, drawn, universe)
