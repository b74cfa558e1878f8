"""The views of a study's stored data, whose queries are in sql/data.sql."""

from comi_sql.catalog import (
    BOOLEAN,
    DOUBLE,
    DOUBLES,
    FLOAT,
    FLOATS,
    INTEGER,
    TEXT,
    TEXTS,
    Column,
    View,
    columns,
    declare,
)

_UNIT = Column("unit", TEXT, "The unit that the values were imported in.")
_PSEUDOCOUNT = Column(
    "pseudocount",
    DOUBLE,
    "What log2_value adds to a value: a thousandth of the upper quartile, in a scaled cohort.",
)
_GENE_ID = Column("gene_id", TEXT, "The gene's id as the file gave it.")
_PRESENT_SYMBOL = Column("symbol", TEXT, "The gene's present symbol, where one is known.")

declare(
    View(
        name="cohorts",
        topic="data",
        description="One row per cohort: its unit, sizes, endpoints and disease, CoMI's mean SD, "
        "and the highest CoMI that its share of normals allows.",
        example="FROM cohorts",
        columns=[
            columns.COHORT,
            _UNIT,
            Column("genes", INTEGER, "The number of genes."),
            Column("samples", INTEGER, "The number of samples."),
            columns.TUMORS,
            columns.NORMALS,
            Column("patients", INTEGER, "The number of patients."),
            Column("patients_with_survival", INTEGER, "Patients with a tumor and follow-up."),
            Column("endpoints", TEXTS, "The cohort's survival endpoints."),
            Column("expressed_level", DOUBLE, "The value from which a gene counts as expressed."),
            Column(
                "mean_sd",
                DOUBLE,
                "CoMI's sigma for tumors against normals: the mean SD of the expressed coding "
                "genes.",
            ),
            Column(
                "max_comi", DOUBLE, "The highest CoMI that the cohort's share of normals allows."
            ),
            _PSEUDOCOUNT,
            Column(
                "disease",
                TEXT,
                "The cohort's disease, in one spelling for the whole study. NULL if it is unknown.",
            ),
        ],
    )
)

declare(
    View(
        name="assays",
        topic="data",
        description="One row per cohort and kind of measurement.",
        example="FROM assays",
        columns=[
            columns.COHORT,
            columns.ASSAY,
            _UNIT,
            Column("genes", INTEGER, "The number of its features."),
            Column("samples", INTEGER, "The cohort's samples that have it."),
            Column("has_counts", BOOLEAN, "Whether raw_counts has the cohort's counts."),
            _PSEUDOCOUNT,
        ],
    )
)

declare(
    View(
        name="features",
        topic="data",
        description="One row per assay and gene, antibody, gene set or whatever else it measures.",
        example="SELECT cohort, assay, count(*) FROM features GROUP BY ALL ORDER BY ALL",
        columns=[
            columns.COHORT,
            columns.ASSAY,
            Column("gene", TEXT, "The feature's name in the cohort."),
            _GENE_ID,
            _PRESENT_SYMBOL,
            columns.CHROMOSOME,
            Column("mean", DOUBLE, "The feature's mean value over all samples."),
        ],
    )
)

declare(
    View(
        name="genes",
        topic="data",
        description="One row per gene: its name in the study, its other names, its type and its "
        "mean value.",
        example="FROM genes WHERE gene = {gene}",
        columns=[
            columns.COHORT,
            columns.GENE,
            _GENE_ID,
            _PRESENT_SYMBOL,
            Column("ensembl_id", TEXT, "The Ensembl gene id, without its version."),
            Column("entrez_id", TEXT, "The NCBI gene id."),
            columns.CHROMOSOME,
            Column("gene_type", TEXT, "Such as protein_coding, where it is known."),
            Column("other_symbols", TEXTS, "Earlier symbols of the gene."),
            Column("mean", DOUBLE, "The gene's mean value over all samples."),
            Column("aliases", TEXTS, "Other names that lead to this gene alone, such as HER2."),
            Column(
                "is_expressed",
                BOOLEAN,
                "Whether the gene is expressed in a tenth of the tumors and normals, or in half of "
                "either.",
            ),
        ],
    )
)

declare(
    View(
        name="samples",
        topic="data",
        description="One row per sample: its patient, its state, its position in the gene vectors, "
        "and every column of the sample table.",
        example="SELECT cohort, state, count(*) FROM samples GROUP BY ALL ORDER BY ALL",
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column(
                "original_state",
                TEXT,
                "The state before the sample became a repeat, or a tumor by --tumor-states.",
            ),
            Column("position", INTEGER, "The sample's place in the gene vectors, from 1."),
        ],
    )
)

declare(
    View(
        name="patients",
        topic="data",
        description="One row per patient with a sample: every clinical column.",
        example="FROM patients WHERE cohort = {cohort} LIMIT 5",
        columns=[columns.COHORT, columns.PATIENT],
    )
)

declare(
    View(
        name="attributes",
        topic="data",
        description="One row per sample and column of the sample and clinical tables: the value as "
        "text and, in a numeric column, as a number.",
        example="SELECT DISTINCT name FROM attributes WHERE cohort = {cohort} ORDER BY name",
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.COLUMN_NAME,
            Column("text", TEXT, "The value as text."),
            Column("number", DOUBLE, "The value as a number, in a numeric column."),
        ],
    )
)

declare(
    View(
        name="survival",
        topic="data",
        description="One row per patient with a tumor, and endpoint: months of follow-up, and "
        "event as 0 or 1.",
        example="SELECT cohort, endpoint, count(*), sum(event) FROM survival GROUP BY ALL ORDER BY "
        "ALL",
        columns=[
            columns.COHORT,
            columns.PATIENT,
            columns.ENDPOINT,
            columns.MONTHS,
            Column("event", INTEGER, "1 if the event happened, 0 if follow-up was censored."),
        ],
    )
)

declare(
    View(
        name="exclusions",
        topic="data",
        description="One row per sample, gene or follow-up that the import left out, with the "
        "reason.",
        example="SELECT cohort, kind, reason, count(*) FROM exclusions GROUP BY ALL ORDER BY ALL",
        columns=[
            columns.COHORT,
            Column("kind", TEXT, "What was left out, such as a sample or a gene."),
            Column("id", TEXT, "The sample, gene or patient that was left out."),
            columns.ENDPOINT,
            Column("reason", TEXT, "Why it was left out."),
        ],
    )
)

declare(
    View(
        name="sources",
        topic="data",
        description="One row per file that a cohort was imported from, with its checksum.",
        example="FROM sources",
        columns=[
            columns.COHORT,
            Column("role", TEXT, "What the file gave, such as expression or clinical data."),
            Column("file", TEXT, "The file's name."),
            Column("sha256", TEXT, "The file's SHA-256 checksum. NULL for a data frame."),
        ],
    )
)

declare(
    View(
        name="gene_vectors",
        topic="data",
        description="One row per gene: its values as lists, in the order of samples.position.",
        example="SELECT gene, list_max(log2_values) FROM gene_vectors WHERE gene = {gene}",
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("values", FLOATS, "The linear values, in the order of samples.position."),
            Column("log2_values", DOUBLES, "The log2 values, in the order of samples.position."),
        ],
    )
)

declare(
    View(
        name="expression",
        topic="data",
        description="One row per gene and sample: the linear value and its log2. Both are NULL "
        "where it is missing.",
        example="FROM expression WHERE cohort = {cohort} AND gene = {gene}",
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column(
                "value",
                FLOAT,
                "The expression in the cohort's unit, on the linear scale, comparable across "
                "samples.",
            ),
            Column(
                "log2_value",
                DOUBLE,
                "log2(value / pseudocount + 1), or the value as given where the unit is log2.",
            ),
        ],
    )
)
