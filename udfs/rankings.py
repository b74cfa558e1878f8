"""UDFs that score genes by every method, and compare the rankings."""

import numpy as np
import pyarrow as pa

from comi_sql.catalog import (
    BIGINT,
    DOUBLE,
    DOUBLES,
    INTEGER,
    TEXT,
    TEXTS,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.catalog.registry import declare_default
from comi_sql.design import parameters, rules
from comi_sql.design.parameters import parameter
from comi_sql.numerics import tails
from comi_sql.numerics.arrays import Floats, Lists, lists_of, midranks, rows_of

from .comi import scan_score
from .core.declare import Columns, struct, udf
from .core.scan import Genes, scan_udf
from .differential import DIFFERENCE, copa_of, difference_of, welch_of
from .differential.fitting import adjusted, fit_genes
from .gene_sets.members import COLLECTION, GENE_SET_NAME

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
_OF_COMI = ("comi", "s_mi", "s_dist")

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


_STRENGTH = Column(
    "strength", DOUBLE, "What the ranking sorts by: the score's size, or COPA's signed score."
)
_RIVAL = Column("rival", TEXT, "The method that it is compared with.")
_K = Column("k", BIGINT, "The cut-off: how many top genes.")
_HITS = Column("hits", BIGINT, "How many of the top genes are in the set.")
_MEAN_RANK = Column("mean_rank", DOUBLE, "The mean rank of the set's genes.")

declare_default(
    METHODS,
    topic="comi",
    description="The methods that rank genes. t_test is the moderated t; s_mi and s_dist are "
    "CoMI's factors.",
    example="SELECT all_methods()",
)

declare(
    Analysis(
        name="_rankings",
        topic="comi",
        description="gene_rankings' rows of the scanned genes, with the moderated t's p of each "
        "gene.",
        example="",
        parameters=[
            parameters.COHORT_NAME,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.RANKING_METHOD,
            columns.GENE,
            columns.RANK,
            columns.METHOD_SCORE,
            _STRENGTH,
            columns.LOG2_FC,
            columns.P_VALUE,
        ],
        rows=SqlRows(),
    )
)

declare_default(
    CUTOFFS,
    topic="comi",
    description="The default numbers of top genes at which rankings are judged.",
    example="SELECT usual_cutoffs()",
)

declare(
    Analysis(
        name="gene_rankings",
        topic="comi",
        description="One row per method and gene. Ranks go by strength: the score's size, or "
        "COPA's signed score. A gene outside the universe has neither.",
        example="FROM gene_rankings({cohort}) WHERE rank <= 3 ORDER BY method, rank",
        parameters=[
            parameters.COHORT_NAME,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.RANKING_METHOD,
            columns.GENE,
            columns.RANK,
            columns.METHOD_SCORE,
            _STRENGTH,
            columns.LOG2_FC,
        ],
        rows=SqlRows(),
        has_view=True,
    )
)

declare(
    Analysis(
        name="ranking_agreement",
        topic="comi",
        description="One row per pair of methods and cut-off: Spearman's rho of their strengths "
        "over all genes, and how many of their top k genes they share.",
        example="FROM ranking_agreement({cohort}) WHERE method = 'comi' AND k = 200",
        parameters=[
            parameters.COHORT_NAME,
            CUTOFFS,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.RANKING_METHOD,
            _RIVAL,
            Column(
                "spearman",
                DOUBLE,
                "Spearman's rho of the two methods' strengths, over the genes that have both.",
            ),
            _K,
            Column("shared", INTEGER, "How many top genes the two methods share."),
        ],
        rows=SqlRows(),
        has_view=True,
    )
)

declare(
    Analysis(
        name="ranking_precision",
        topic="comi",
        description="One row per method and cut-off: the share of its top k genes that are in a "
        "gene set, beside that share among all genes, and the mean rank of the set's genes.",
        example="FROM ranking_precision({cohort}, {gene_set}) WHERE k = 200",
        parameters=[
            parameters.COHORT_NAME,
            GENE_SET_NAME,
            CUTOFFS,
            COLLECTION,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.RANKING_METHOD,
            _K,
            Column("n", BIGINT, "k, or the number of ranked genes if that is less."),
            _HITS,
            Column("precision", DOUBLE, "The share of the top genes that are in the set."),
            Column("background", DOUBLE, "The share of all ranked genes that are in the set."),
            Column("set_size", BIGINT, "The set's genes that the method ranks."),
            _MEAN_RANK,
        ],
        rows=SqlRows(),
        figure=StandardFigure("precision"),
    )
)

declare(
    Analysis(
        name="specificity_odds",
        topic="comi",
        description="One row per pair of methods and cut-off: the odds that one's top k genes are "
        "in a gene set over the rival's odds, and the set's mean rank under each. NULL where an "
        "odds is 0 or infinite.",
        example="FROM specificity_odds({cohort}, {gene_set}) WHERE method = 'comi' AND k = 200",
        parameters=[
            parameters.COHORT_NAME,
            GENE_SET_NAME,
            CUTOFFS,
            COLLECTION,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.RANKING_METHOD,
            _RIVAL,
            _K,
            _HITS,
            Column("rival_hits", BIGINT, "How many of the rival's top genes are in the set."),
            Column("odds_ratio", DOUBLE, "The method's odds of a hit over the rival's."),
            _MEAN_RANK,
            Column("rival_mean_rank", DOUBLE, "The mean rank of the set's genes under the rival."),
        ],
        rows=SqlRows(),
        figure=StandardFigure("odds"),
    )
)

declare(
    Analysis(
        name="ranking_prognosis",
        topic="comi",
        description="One row per method: how many of its top genes split survival at their median "
        "with p under alpha, beside that share among all genes.",
        example="FROM ranking_prognosis({cohort})",
        parameters=[
            parameters.COHORT_NAME,
            TOP.with_default(10),
            ALPHA,
            *parameters.FOLLOW_UP,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
        ],
        columns=[
            columns.COHORT,
            columns.RANKING_METHOD,
            Column("tested", BIGINT, "How many of the top genes have a log-rank test."),
            Column(
                "prognostic", BIGINT, "How many of the top genes split survival at p under alpha."
            ),
            Column("share", DOUBLE, "prognostic over tested."),
            Column(
                "background", DOUBLE, "The share of all genes that split survival at p under alpha."
            ),
            Column("prognostic_genes", TEXTS, "The top genes that split survival."),
        ],
        rows=SqlRows(),
        has_view=True,
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
