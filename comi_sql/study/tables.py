"""The tables of a study, as stored: a Parquet file for each table and cohort, or assay."""

import pyarrow as pa

_TEXT = pa.string()
_BOOLEAN = pa.bool_()
_INTEGER = pa.int32()
_DOUBLE = pa.float64()

# The state of every sample of an experiment, which has no tumors or normals.
SAMPLE = "sample"

# The units of assays whose values are not amounts, and have no logarithm.
AS_GIVEN = "as-given"  # Any numbers.
STEPS = "steps"  # GISTIC's thresholded copy number, from -2 to 2.
MUTANT = "mutant"  # 1 for mutant, and 0 for wild type.
SCORE = "score"  # Gene sets' scores.
# qPCR's cycle thresholds, raw or with the reference genes' subtracted. Both are stored as log2.
CT = "ct"
DELTA_CT = "delta-ct"

# The names of the two assays that are known by name, and of the column that mutations add.
MUTATION = "mutation"
COPY_NUMBER = "copy_number"
BURDEN = "mutation_burden"

# In `samples` and `patients`, the columns of the user's tables follow those listed here.
SCHEMAS = {
    "assays": pa.schema(
        {
            "assay": _TEXT,
            "unit": _TEXT,
            "genes": _INTEGER,
            "samples": _INTEGER,
            "tumors": _INTEGER,
            "normals": _INTEGER,
            "patients": _INTEGER,
            "patients_with_survival": _INTEGER,
            "endpoints": pa.list_(_TEXT),
            "attributes": pa.list_(_TEXT),
            "has_counts": _BOOLEAN,
            "pseudocount": _DOUBLE,
            "floor": _DOUBLE,
            "expressed_level": _DOUBLE,
            # CoMI's sigma and the empirical Bayes prior, for tumors against normals in the default
            # universes. They need all genes, and are stored so that a query of one gene has them.
            "mean_sd": _DOUBLE,
            # Format 3 lacks the prior of the sandwich ratios, which a scan then finds.
            "prior": pa.struct(
                dict.fromkeys(("df", "variance", "pooled_df", "ratio_df", "ratio"), _DOUBLE)
            ),
        }
    ),
    # `packed` has a gene's values as measured, and `checksum` is of those bytes. `reach` is the
    # number of samples that express the gene: those that are not below the expressed level.
    "values": pa.schema(
        [
            pa.field("gene", _TEXT, nullable=False),
            pa.field("is_coding", _BOOLEAN, nullable=False),
            pa.field("reach", _INTEGER, nullable=False),
            pa.field("checksum", pa.int64(), nullable=False),
            pa.field("packed", pa.binary(), nullable=False),
        ]
    ),
    # A sample that the assay lacks has no factor.
    "scales": pa.schema({"position": _INTEGER, "sample": _TEXT, "scale_factor": pa.float32()}),
    "genes": pa.schema(
        {
            "gene": _TEXT,
            "gene_id": _TEXT,
            "symbol": _TEXT,
            "ensembl_id": _TEXT,
            "entrez_id": _TEXT,
            "chromosome": _TEXT,
            "gene_type": _TEXT,
            "other_symbols": pa.list_(_TEXT),
            "mean": _DOUBLE,
            "aliases": pa.list_(_TEXT),
            "is_expressed": _BOOLEAN,
        }
    ),
    "samples": pa.schema(
        {
            "sample": _TEXT,
            "patient": _TEXT,
            "state": _TEXT,
            "original_state": _TEXT,
            "position": _INTEGER,
        }
    ),
    "patients": pa.schema({"patient": _TEXT}),
    "attributes": pa.schema({"sample": _TEXT, "name": _TEXT, "text": _TEXT, "number": _DOUBLE}),
    "survival": pa.schema(
        {"patient": _TEXT, "endpoint": _TEXT, "months": _DOUBLE, "event": _INTEGER}
    ),
    "exclusions": pa.schema({"kind": _TEXT, "id": _TEXT, "endpoint": _TEXT, "reason": _TEXT}),
    "sources": pa.schema({"role": _TEXT, "file": _TEXT, "sha256": _TEXT}),
}

# Only a cohort that has mutations has this table.
MUTATIONS = pa.schema(
    {
        **dict.fromkeys(("gene", "sample", "patient", "effect"), _TEXT),
        "is_silent": _BOOLEAN,
        **dict.fromkeys(("protein_change", "chromosome"), _TEXT),
        "start": pa.int64(),
        **dict.fromkeys(("reference_allele", "tumor_allele"), _TEXT),
    }
)

# Columns that an earlier release did not write, and that are NULL where a file lacks them. A new
# column goes here, and needs no new format.
OPTIONAL = {
    "assays": pa.schema(
        {
            # With a trend, which is voom's, `prior` is voom's too; without, it is limma's.
            "trend": pa.struct(dict.fromkeys("xy", pa.list_(_DOUBLE))),
            "is_scaled_by_own_genes": _BOOLEAN,
            # The columns of `samples` that came from clinical tables with a row for each sample.
            "clinical_by_sample": pa.list_(_TEXT),
            # The gene sets that an assay of scores was made from.
            "collection": _TEXT,
        }
    ),
    # A call that has a `reason` was rejected, and makes no mutant.
    "mutations": pa.schema(
        dict.fromkeys(("filter", "mutation_status", "validation_status", "reason"), _TEXT)
    ),
}

# One file each, for the whole study, once it has been annotated. The keys are for matching.
STUDY_SCHEMAS = {
    "gene_sets": pa.schema(
        dict.fromkeys(
            ("collection", "gene_set", "set_id", "gene", "gene_id", "symbol_key", "id_key"), _TEXT
        )
    ),
    "hierarchy": pa.schema(dict.fromkeys(("collection", "gene_set", "level", "name"), _TEXT)),
}


def genes_per_row_group(samples: int) -> int:
    """The number of genes in a Parquet row group, for a cohort of this many samples.

    It is small enough that threads share a scan and one gene is cheap to read, and large enough
    that a batch's work outweighs its call to Python.
    """
    # A join gathers batches of up to 64 rows into one of 2,048: gigabytes, in a large cohort.
    return min(max(700_000 // samples, 65), 2048)
