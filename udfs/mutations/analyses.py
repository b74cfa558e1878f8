"""The public names of mutations."""

from comi_sql.catalog import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    View,
    columns,
    declare,
)
from comi_sql.design import parameters

from ..core.rows import Scan
from ..design_summaries import confounded_by, describe_design
from . import scan_mutation_tests, sequenced_groups_design

_EFFECT = Column("effect", TEXT, "The class of the mutation, as its file gave it.")
_IS_SILENT = Column(
    "is_silent",
    BOOLEAN,
    "Whether the mutation makes no mutant: it leaves the protein as it is, and is not in TERT's "
    "promoter. NULL if its class does not tell.",
)
_PROTEIN_CHANGE = Column("protein_change", TEXT, "The change to the protein, such as p.R132H.")
_START = Column("start", BIGINT, "The mutation's position, in the file's genome build.")
_REFERENCE_ALLELE = Column("reference_allele", TEXT, "The reference genome's bases.")
_TUMOR_ALLELE = Column("tumor_allele", TEXT, "The tumor's bases.")
_FILTER = Column("filter", TEXT, "The caller's FILTER, as the file gave it.")
_MUTATION_STATUS = Column(
    "mutation_status", TEXT, "The call's origin as the file gave it, such as Somatic or Germline."
)
_VALIDATION_STATUS = Column(
    "validation_status",
    TEXT,
    "The call's validation as the file gave it, such as Valid or Untested.",
)

declare(
    View(
        name="mutations",
        topic="mutations",
        description="One row per mutation in a sample of the cohort, silent ones too.",
        example="SELECT gene, protein_change, count(*) FROM mutations GROUP BY ALL ORDER BY 3 DESC "
        "LIMIT 10",
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.SAMPLE,
            columns.PATIENT,
            _EFFECT,
            _IS_SILENT,
            _PROTEIN_CHANGE,
            columns.CHROMOSOME,
            _START,
            _REFERENCE_ALLELE,
            _TUMOR_ALLELE,
            _FILTER,
            _MUTATION_STATUS,
            _VALIDATION_STATUS,
        ],
    )
)

declare(
    View(
        name="rejected_mutations",
        topic="mutations",
        description="One row per call that the import rejected, as failed, germline or uncalled. "
        "It makes no mutant.",
        example="SELECT count(*), list(DISTINCT reason) FROM rejected_mutations WHERE gene = "
        "'TP53'",
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.SAMPLE,
            columns.PATIENT,
            _EFFECT,
            _IS_SILENT,
            _PROTEIN_CHANGE,
            columns.CHROMOSOME,
            _START,
            _REFERENCE_ALLELE,
            _TUMOR_ALLELE,
            _FILTER,
            _MUTATION_STATUS,
            _VALIDATION_STATUS,
            Column("reason", TEXT, "Why the call was rejected."),
        ],
    )
)

declare(
    Analysis(
        name="mutation_counts",
        topic="mutations",
        description="One row per gene that has a mutation: in how many of the sequenced tumors it "
        "is mutant.",
        example="FROM mutation_counts({cohort}) ORDER BY mutated DESC, gene LIMIT 10",
        parameters=[parameters.COHORT_NAME, *parameters.SAMPLE_CHOICE],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("mutated", INTEGER, "Tumors with a mutation of the gene that is not silent."),
            Column("sequenced", INTEGER, "Tumors in which the gene was sequenced."),
            Column("share", DOUBLE, "mutated over sequenced."),
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("oncoprint"),
    )
)

declare(
    Analysis(
        name="mutation_scan",
        topic="mutations",
        question="Which genes are mutated more often in one group?",
        description="One row per gene: whether it is mutant more often in the target group, by the "
        "exact test within strata of the mutation burden, of any batches and of adjust_for. "
        "adjust_for := [] is Fisher's test.",
        example="FROM mutation_scan({cohort}, 'sex', target := 'Male') ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.TWO_GROUPS,
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
            parameters.GROUP_BY.required(),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("mutated_control", INTEGER, "The control group's mutants."),
            Column("mutated_target", INTEGER, "The target group's mutants."),
            columns.N_CONTROL,
            columns.N_TARGET,
            Column(
                "odds_ratio",
                DOUBLE,
                "The odds of a mutant in the target group over those in the control.",
            ),
            Column("lower", DOUBLE, "The lower end of odds_ratio's exact 95% interval."),
            Column("upper", DOUBLE, "The upper end of odds_ratio's exact 95% interval."),
            columns.P_VALUE,
            columns.Q_VALUE,
            Column(
                "status",
                TEXT,
                "'ok', or why there is no test, such as rarely_mutated for a gene outside the "
                "universe.",
            ),
            columns.COMPARISON,
            columns.ADJUSTED_FOR,
            columns.CONFOUNDED_BY,
            columns.N_DROPPED,
        ],
        rows=Scan(
            scan_mutation_tests, sequenced_groups_design, summaries=[describe_design, confounded_by]
        ),
        methods="Each gene's mutants were compared between the groups by an exact test, within "
        "strata of the variables that the column adjusted_for names. P values were corrected by "
        "the method of Benjamini and Hochberg.",
        nulls=["confounded_batch", "repeated_subjects", "mutation_burden"],
    )
)
