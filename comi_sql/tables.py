"""The tables of a study, as stored: a Parquet file for each table and cohort."""

from pathlib import Path

import pyarrow as pa

_TEXT, _INTEGER, _DOUBLE = pa.string(), pa.int32(), pa.float64()

# `samples` and `patients` go on with the columns of the user's own tables.
SCHEMAS = {
    "cohorts": pa.schema(
        {
            "unit": _TEXT,
            "genes": _INTEGER,
            "samples": _INTEGER,
            "tumors": _INTEGER,
            "normals": _INTEGER,
            "patients": _INTEGER,
            "patients_with_survival": _INTEGER,
            "endpoints": pa.list_(_TEXT),
            "attributes": pa.list_(_TEXT),
            "pseudocount": _DOUBLE,
            "expressed_level": _DOUBLE,
            "mean_sd": _DOUBLE,
        }
    ),
    "expression": pa.schema({"gene": _TEXT, "values": pa.list_(pa.float32())}),
    "packed": pa.schema({"gene": _TEXT, "packed": pa.binary()}),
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
    """Few enough that threads share a scan and one gene is cheap to read; enough that a batch's
    work outweighs its call to Python."""
    # A join gathers batches of up to 64 rows into one of 2,048: gigabytes, in a large cohort.
    return min(max(700_000 // samples, 65), 2048)


def vacate(path: Path) -> Path:
    """Make room for a new file in a draft, without touching the earlier snapshot's copy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path
