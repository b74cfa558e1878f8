"""The help, and the functions that name cohorts, genes and the defaults of arguments."""

from comi_sql.catalog import (
    TEXT,
    Column,
    Function,
    View,
    declare,
)
from comi_sql.catalog.registry import declare_default
from comi_sql.catalog.signatures import required
from comi_sql.design import parameters

declare(
    Function(
        name="all_cohorts",
        topic="general",
        description="As a cohort: every cohort that has the data for the analysis.",
        example="FROM comi_scores(all_cohorts(), sigma := 1) WHERE rank = 1",
        body="chr(1) || 'all cohorts'",
    )
)

declare_default(
    parameters.SUBSET,
    topic="general",
    description="The default subset: no restriction.",
    example="FROM comi_scores({cohort}, subset := all_patients()) WHERE rank = 1",
)

declare_default(
    parameters.SAMPLES,
    topic="general",
    description="The default of samples: no restriction.",
    example="FROM comi_scores({cohort}, samples := all_samples()) WHERE rank = 1",
)

declare_default(
    parameters.VARIABLES,
    topic="general",
    description="The default of variables: none of your own.",
    example="FROM comi_scores({cohort}, variables := no_variables()) WHERE rank = 1",
)

declare(
    Function(
        name="study_cohorts",
        topic="general",
        description="The names of the study's cohorts.",
        example="SELECT study_cohorts()",
        body="_comi_cohort_names()",
    )
)

declare(
    Function(
        name="find_gene",
        topic="general",
        description="A cohort's own name for a gene that is given in any letter case, or by an id, "
        "an earlier symbol or an alias.",
        example="FROM expression WHERE cohort = {cohort} AND gene = find_gene({cohort}, {gene})",
        arguments=required("cohort_name", "gene_name"),
        body="_comi_find_gene(_comi_study(), cohort_name::VARCHAR, gene_name::VARCHAR)",
    )
)

declare(
    View(
        name="comi_help",
        topic="general",
        description="One row per analysis, view and function, with its topic, its parameters and "
        "an example for this study. The analyses that most studies need come first.",
        example="SELECT topic, name, question FROM comi_help WHERE question IS NOT NULL",
        columns=[
            Column("name", TEXT, "The name of the view, macro or function."),
            Column("kind", TEXT, "'view', 'table macro' or 'function'."),
            Column("parameters", TEXT, "The parameters, with their defaults."),
            Column("description", TEXT, "What one row is, or what the function gives."),
            Column("example", TEXT, "A query that runs on this study."),
            Column("topic", TEXT, "What it is about, such as survival or gene sets."),
            Column(
                "question",
                TEXT,
                "The question that it answers, for the analyses that most studies need. They come "
                "first.",
            ),
        ],
    )
)
