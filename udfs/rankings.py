"""UDFs that score genes by every method, and compare the rankings."""

import numpy as np
import pyarrow as pa

from comi_sql.design import rules
from comi_sql.design.parameters import parameter
from comi_sql.numerics import tails
from comi_sql.numerics.arrays import Floats, Lists, lists_of, midranks, rows_of

from .comi import scan_score
from .core.declare import DOUBLE, DOUBLES, INTEGER, Columns, struct, udf
from .core.scan import Genes, scan_udf
from .differential import DIFFERENCE, copa_of, difference_of, welch_of
from .differential.fitting import adjusted, fit_genes

METHODS = ("comi", "fold_change", "t_test", "student_t", "welch_t", "sam", "copa", "s_mi", "s_dist")
_OF_COMI = ("comi", "s_mi", "s_dist")

METHODS_PARAMETER = parameter(
    "methods",
    list(METHODS),
    rules.list_of(rules.one_of(*METHODS), "methods"),
    "The ranking methods. `t_test` is the moderated t; `s_mi` and `s_dist` are CoMI's factors.",
    written="all_methods()",
)
CUTOFFS = parameter(
    "cutoffs",
    [50, 100, 200, 300, 400, 500, 1000, 2000],
    rules.list_of(rules.whole(1, 1_000_000), "numbers of genes"),
    "The numbers of top genes at which rankings are judged.",
    written="usual_cutoffs()",
)
TOP = parameter("top", 200, rules.whole(1, 1_000_000), "How many top genes count.")
ALPHA = parameter("alpha", 0.01, rules.SHARE, "The log-rank p under which a gene is prognostic.")


@scan_udf(struct(**DIFFERENCE, **dict.fromkeys(("welch_t", "copa", *_OF_COMI), DOUBLE)))
def scan_methods(genes: Genes) -> Columns:
    """A gene's difference and, if their methods are asked for, its Welch's t, COPA and CoMI."""
    own, logs, nothing = genes.design, genes.log2(), genes.each(np.nan)
    methods, terms = own.request["methods"], own.model.matrix
    consensus = scan_score(genes) if set(_OF_COMI) & set(methods) else {}
    values = adjusted(logs, terms) if {"welch_t", "copa"} & set(methods) else logs
    return {
        **{name: consensus.get(name, nothing) for name in _OF_COMI},
        "welch_t": welch_of(values, own) if "welch_t" in methods else nothing,
        "copa": copa_of(values, own) if "copa" in methods else nothing,
        **difference_of(genes, fit_genes(genes, "limma")),
    }


@udf(DOUBLE, a=DOUBLES, b=DOUBLES)
def spearman(a: Lists, b: Lists) -> Floats:
    """Spearman's rho, over the places where both lists have a value."""
    return np.array([_rho(x, y) for x, y in zip(rows_of(a), rows_of(b), strict=True)])


def _rho(x: Floats, y: Floats) -> float:
    both = ~np.isnan(x + y)
    x, y = (midranks(own[both]) - (both.sum() + 1) / 2 for own in (x, y))
    scale = np.sqrt((x * x).sum() * (y * y).sum())
    return float((x * y).sum() / scale) if scale else np.nan


@udf(pa.list_(INTEGER), a=DOUBLES, b=DOUBLES, cutoffs=DOUBLES)
def shared_top(a: Lists, b: Lists, cutoffs: Lists) -> Lists:
    """For each cut-off, at how many places both lists of ranks are within it."""
    rows = zip(rows_of(a), rows_of(b), rows_of(cutoffs), strict=True)
    return lists_of(np.searchsorted(np.sort(np.maximum(x, y)), ks, "right") for x, y, ks in rows)


@udf(DOUBLE, overlap=DOUBLE, size=DOUBLE, drawn=DOUBLE, universe=DOUBLE)
def overlap_p(overlap: Floats, size: Floats, drawn: Floats, universe: Floats) -> Floats:
    """The hypergeometric chance of at least this overlap between a set and the genes drawn."""
    return tails.hypergeometric_rows(overlap, size, drawn, universe)
