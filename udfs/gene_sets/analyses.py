"""The public names of gene sets."""

from comi_sql.catalog import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    TEXTS,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    View,
    columns,
    declare,
)
from comi_sql.catalog.registry import declare_default
from comi_sql.design import parameters

from ..pathways import MAX_Q
from ..signatures.parameters import GENES, METHOD
from .parameters import COLLECTION, GENE_SET_NAME, MAX_SIZE, MIN_SIZE, RANKING

_GENE_SET = Column("gene_set", TEXT, "The gene set's name.")
_Q_WITHIN_COLLECTION = Column(
    "q_value", DOUBLE, "p_value, corrected by Benjamini-Hochberg within the collection."
)
_TESTED_AGAINST = Column(
    "tested_against",
    TEXT,
    "'patients' if p_value also allows for the variation among the patients, and 'genes' if it is "
    "only against random genes, which finds sets in any two groups.",
)

declare(
    View(
        name="gene_sets",
        topic="gene sets",
        description="One row per gene set and gene, as its file named it.",
        example="SELECT collection, gene_set, count(*) FROM gene_sets GROUP BY ALL ORDER BY ALL",
        columns=[
            columns.COLLECTION,
            _GENE_SET,
            Column("set_id", TEXT, "The set's id, where its file has one."),
            Column("gene", TEXT, "The gene, as the set's file named it."),
            Column("gene_id", TEXT, "The gene's id, where the set's file gave one."),
        ],
    )
)

declare(
    View(
        name="pathway_hierarchy",
        topic="gene sets",
        description="One row per leaf pathway and subsystem or system above it.",
        example="SELECT level, name, count(*) FROM pathway_hierarchy GROUP BY ALL ORDER BY ALL",
        columns=[columns.COLLECTION, _GENE_SET, columns.LEVEL, columns.SYSTEM_NAME],
    )
)

declare(
    View(
        name="gene_set_members",
        topic="gene sets",
        description="One row per cohort, gene set and listed gene: the cohort's name for it, or "
        "NULL if it lacks it.",
        example="SELECT gene_set, count(*), count(gene) FROM gene_set_members WHERE cohort = "
        "{cohort} GROUP BY ALL ORDER BY ALL",
        columns=[
            columns.COHORT,
            columns.COLLECTION,
            _GENE_SET,
            Column("gene", TEXT, "The cohort's name for the gene. NULL if the cohort lacks it."),
        ],
    )
)

declare_default(
    RANKING,
    topic="gene sets",
    description="The default of ranking: the groups or the variable rank the genes.",
    example="FROM gsea({cohort}, no_ranking()) ORDER BY p_value LIMIT 3",
)

declare(
    Analysis(
        name="gsea",
        topic="gene sets",
        question="Which gene sets are raised or lowered?",
        description="One row per gene set: whether its genes gather at the top or the bottom of a "
        "ranking, by GSEA. The ranking is the moderated t of two groups (tumors and normals by "
        "default), the correlation with a variable, or your own. The set's scores must also differ "
        "among the patients, which a ranking from elsewhere cannot show. p is never under 1e-30, "
        "and q_value is within the collection.",
        example="FROM gsea({cohort}) ORDER BY p_value, abs(nes) DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            RANKING,
            COLLECTION,
            MIN_SIZE,
            MAX_SIZE,
            parameters.SEED,
            parameters.ASSAY,
            *parameters.TWO_GROUPS,
            parameters.VARIABLE.with_default(None),
            parameters.PAIRED,
            parameters.ADJUST_FOR,
            parameters.TEST,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
            parameters.GROUP_BY.with_default(None),
        ],
        columns=[
            columns.COHORT,
            columns.COLLECTION,
            _GENE_SET,
            Column("size", INTEGER, "The set's genes that are in the ranking."),
            Column(
                "es",
                DOUBLE,
                "The enrichment score: above 0 at the top of the ranking, and under 0 at the "
                "bottom.",
            ),
            Column("nes", DOUBLE, "es over the mean of those of random sets of its size and sign."),
            columns.P_VALUE,
            _Q_WITHIN_COLLECTION,
            Column(
                "leading_edge",
                TEXTS,
                "The set's genes that make its score, the most extreme first.",
            ),
            Column("p_model", DOUBLE, "GSEA's own p, against random sets of genes alone."),
            _TESTED_AGAINST,
        ],
        rows=SqlRows(),
        figure=StandardFigure("set-dots"),
        methods="Gene sets were tested by gene set enrichment analysis of the ranked genes, "
        "against the variation that the column tested_against names. P values were corrected by "
        "the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects", "unequal_spread"],
    )
)

declare(
    Analysis(
        name="gsea_curve",
        topic="gene sets",
        description="One row per gene of gsea's ranking: the running score for one set, which must "
        "be named.",
        example="FROM gsea_curve({cohort}, gene_set_name := {gene_set}) WHERE in_set ORDER BY rank "
        "LIMIT 5",
        parameters=[
            parameters.COHORT_NAME,
            RANKING,
            GENE_SET_NAME.with_default(None),
            COLLECTION,
            parameters.ASSAY,
            *parameters.TWO_GROUPS,
            parameters.VARIABLE.with_default(None),
            parameters.PAIRED,
            parameters.ADJUST_FOR,
            parameters.TEST,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
            parameters.GROUP_BY.with_default(None),
        ],
        columns=[
            columns.COHORT,
            columns.RANK.of_type(INTEGER),
            columns.GENE,
            Column("score", DOUBLE, "The gene's score in the ranking."),
            Column("in_set", BOOLEAN, "Whether the gene is in the set."),
            Column("running_score", DOUBLE, "The set's running enrichment score after this gene."),
        ],
        rows=SqlRows(),
        figure=StandardFigure("gsea"),
    )
)

declare(
    Analysis(
        name="enrichment",
        topic="gene sets",
        question="Which gene sets is a list of genes rich in?",
        description="One row per gene set and list: their overlap, by the hypergeometric test. The "
        "lists are the raised and the lowered genes of two groups or of a variable, or one of your "
        "own. Given the groups or the variable, the set's scores must also differ among the "
        "patients. The background is the collection's genes that are in the universe, and q_value "
        "is within the collection.",
        example="FROM enrichment({cohort}) ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            GENES,
            COLLECTION,
            MIN_SIZE,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
            *parameters.TWO_GROUPS,
            parameters.VARIABLE.with_default(None),
            parameters.PAIRED,
            parameters.ADJUST_FOR,
            parameters.TEST,
            MAX_Q,
            parameters.GROUP_BY.with_default(None),
        ],
        columns=[
            columns.COHORT,
            columns.COLLECTION,
            _GENE_SET,
            Column("size", INTEGER, "The set's genes that are in the background."),
            Column("listed", INTEGER, "The list's genes that are in the background."),
            Column("overlap", BIGINT, "How many of the list's genes are in the set."),
            Column("expected", DOUBLE, "The overlap that chance would give."),
            columns.P_VALUE,
            _Q_WITHIN_COLLECTION,
            Column("genes", TEXTS, "The list's genes that are in the set."),
            Column(
                "direction",
                TEXT,
                "Whether the list's genes in the set are 'up' or 'down' in the target group, or "
                "with the variable. NULL for a list alone.",
            ),
            Column("p_model", DOUBLE, "The hypergeometric p, against random genes alone."),
            _TESTED_AGAINST,
        ],
        rows=SqlRows(),
        figure=StandardFigure("set-dots", {"method": "enrichment"}),
        methods="Gene sets were tested for over-representation by the hypergeometric test, against "
        "the variation that the column tested_against names. P values were corrected by the method "
        "of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects", "unequal_spread"],
    )
)

declare(
    Analysis(
        name="gene_set_scores",
        topic="gene sets",
        question="How active is a gene set in each sample?",
        description="One row per gene set and sample of any state: how active the set is. method "
        ":= 'ssgsea' ranks the universe's genes in each sample; 'mean_z' and 'mean' average the "
        "set's z-scores or log2 values. NULL is ssGSEA, but 'mean' for collection := "
        "'mcp_counter', the built-in immune and stromal markers, all of which count. A score does "
        "not depend on subset or samples.",
        example="FROM gene_set_scores({cohort}) WHERE gene_set = {gene_set} ORDER BY score DESC "
        "LIMIT 5",
        parameters=[
            parameters.COHORT_NAME,
            COLLECTION,
            METHOD.with_default(None),
            MIN_SIZE,
            MAX_SIZE,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
        ],
        columns=[
            columns.COHORT,
            columns.COLLECTION,
            _GENE_SET,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column("score", DOUBLE, "The set's score in the sample."),
        ],
        rows=SqlRows(),
    )
)
