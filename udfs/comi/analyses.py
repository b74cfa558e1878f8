"""The public names of consensus mutual information."""

from comi_sql.catalog import (
    BOOLEAN,
    DOUBLE,
    INTEGER,
    Analysis,
    Column,
    Function,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.catalog.signatures import required
from comi_sql.design import parameters

from ..permutation import PERMUTATIONS
from ..signatures.parameters import SIZE
from . import SIGMA
from .resampling import RESAMPLES

declare(
    Analysis(
        name="comi_scores",
        topic="comi",
        question="Which genes mark a group most clearly?",
        description="One row per gene: its CoMI between two groups (tumors and normals by "
        "default), the two factors, its direction in the target group, and its rank. The effects "
        "of batches, of adjust_for and of pairs are taken out of the values first.",
        example="FROM comi_scores({cohort}) ORDER BY rank LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            SIGMA,
            *parameters.RANKED_COMPARISON,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.RANK,
            columns.COMI,
            columns.DIRECTION,
            columns.LOG2_FC,
            Column("s_mi", DOUBLE, "The mutual information of symbol and group, in bits."),
            Column("s_dist", DOUBLE, "The control group's mean symbol less the target group's."),
            Column(
                "comi_normalized",
                DOUBLE,
                "CoMI over the entropy of the group labels, so that cohorts compare.",
            ),
            columns.N_CONTROL,
            columns.N_TARGET,
            Column(
                "mean_sd",
                DOUBLE,
                "The width of a symbol: sigma if that is given, and else the mean SD of the "
                "universe's genes' log2 values.",
            ),
            columns.STATUS,
            columns.ADJUSTED_FOR,
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("fold-change"),
        methods="Genes were ranked by consensus mutual information.",
    )
)

declare(
    Function(
        name="discretize",
        topic="comi",
        description="The symbol, 0 to 6, of each of a gene's log2 values. sigma is the mean SD of "
        "all genes.",
        example="SELECT discretize([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04)",
        arguments=required("log2_values", "is_tumor", "sigma"),
        body="_comi_discretize(log2_values::DOUBLE[], is_tumor::DOUBLE[], sigma::DOUBLE)",
    )
)

declare(
    Function(
        name="comi",
        topic="comi",
        description="CoMI and its two factors, from a list of a gene's log2 values.",
        example="SELECT unnest(comi([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04))",
        arguments=required("log2_values", "is_tumor", "sigma"),
        body="_comi_score(log2_values::DOUBLE[], is_tumor::DOUBLE[], sigma::DOUBLE)",
    )
)

declare(
    Function(
        name="comi_score",
        topic="comi",
        description="CoMI as an aggregate over a long table of log2 values.",
        example="SELECT gene, unnest(comi_score(log2_value, state = 'tumor', 1.0)) FROM expression "
        "WHERE cohort = {cohort} AND gene = {gene} AND state IN ('tumor', 'normal') GROUP BY gene",
        arguments=required("log2_value", "is_tumor", "sigma"),
        body="""
            _comi_gathered('comi_score', log2_value, comi(
                _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'x'),
                _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'y'),
                CASE
                    WHEN min(sigma::DOUBLE) <> max(sigma::DOUBLE)
                        THEN error('sigma must be one number per group.')
                    WHEN count(*) = 0 THEN 1
                    ELSE min(sigma::DOUBLE)
                END
            ))""",
    )
)

declare(
    Analysis(
        name="comi_symbols",
        topic="comi",
        description="One row per gene and sample of the two groups: the symbol, 0 to 6, of its "
        "log2 value. Every gene has symbols; their width is the mean SD of the universe's genes.",
        example="FROM comi_symbols({cohort}) WHERE gene = {gene}",
        parameters=[
            parameters.COHORT_NAME,
            SIGMA,
            *parameters.RANKED_COMPARISON,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column("symbol", INTEGER, "CoMI's symbol, from 0 to 6."),
        ],
        rows=SqlRows(),
        has_view=True,
    )
)

declare(
    Analysis(
        name="comi_significance",
        topic="comi",
        description="One row per gene: the permutation p and q of its CoMI. Each gene's CoMI is "
        "divided by its mean under shuffled labels, and set against the shuffled ratios of all the "
        "universe's genes.",
        example="FROM comi_significance({cohort}) ORDER BY p_value, comi DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            PERMUTATIONS,
            parameters.SEED,
            SIGMA,
            *parameters.RANKED_COMPARISON,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.COMI,
            Column("null_mean", DOUBLE, "The gene's mean CoMI under shuffled labels."),
            Column(
                "ratio",
                DOUBLE,
                "comi over null_mean: the statistic that is tested. With covariates, both are of "
                "values that were adjusted without knowing the groups.",
            ),
            columns.P_VALUE,
            columns.Q_VALUE,
            columns.STATUS,
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Each gene's consensus mutual information was set against that under shuffled "
        "group labels, pooled over all genes. P values were corrected by the method of Benjamini "
        "and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="signature_stability",
        topic="comi",
        description="One row per gene that is ever among CoMI's top genes: in what share of "
        "bootstrap resamples of the patients it is, and whether it is in the cohort itself.",
        example="FROM signature_stability({cohort}) ORDER BY frequency DESC, gene LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            SIZE,
            RESAMPLES,
            parameters.SEED,
            SIGMA,
            *parameters.RANKED_COMPARISON,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column(
                "frequency",
                DOUBLE,
                "The share of bootstrap resamples in which the gene is among CoMI's top genes.",
            ),
            Column(
                "in_signature",
                BOOLEAN,
                "Whether the gene is among CoMI's top genes in the cohort itself.",
            ),
        ],
        rows=SqlRows(),
        has_view=True,
    )
)
