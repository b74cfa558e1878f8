"""The public names of the rankings of genes."""

from comi_sql.catalog import (
    BIGINT,
    DOUBLE,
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
from comi_sql.design import parameters

from ..gene_sets.parameters import COLLECTION, GENE_SET_NAME
from . import ALPHA, CUTOFFS, METHODS, TOP

_STRENGTH = Column(
    "strength", DOUBLE, "What the ranking sorts by: the score's size, or COPA's signed score."
)
_RIVAL = Column("rival", TEXT, "The other ranking method, with which method is compared.")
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
        description="One row per method and scanned gene: gene_rankings' columns, and the p of "
        "the gene's moderated t.",
        example="",
        parameters=[
            parameters.COHORT_NAME,
            METHODS,
            *parameters.RANKED_COMPARISON,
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
            *parameters.RANKED_COMPARISON,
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
            *parameters.RANKED_COMPARISON,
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
            *parameters.RANKED_COMPARISON,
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
            *parameters.RANKED_COMPARISON,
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
