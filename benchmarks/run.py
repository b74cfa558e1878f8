"""Time the analyses on the BRCA counts, each beside its baseline: uv run benchmarks/run.py DATA"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import HEADER, Row, bare_scan, query, seconds

import comi_sql

DENSITY_LOOP = """
arguments <- commandArgs(TRUE)
x <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[2]))
cat(system.time(for (i in seq_len(ncol(x))) {
  kept <- x[x[, i] >= 0.02, i]
  if (length(kept) >= 50) density(kept)
})[["elapsed"]])
"""


def main(data, folder):
    comi_sql.import_cohort(
        folder / "study",
        "BRCA",
        data / "cohorts/TCGA-BRCA.htseq_counts.tsv.gz",
        unit="counts",
        clinical=data / "clinical/brca_clinical_patient.txt",
    )
    con = comi_sql.connect(folder / "study")
    con.execute("SET enable_progress_bar = false")
    rows = []
    for name in ("comi_scores", "survival_scan"):
        times = seconds(query(con, f"FROM {name}('BRCA')"), bare_scan(con, "BRCA"))
        rows.append(Row(name, "bare scan", *times, target=2.5, within=True))

    vectors = con.sql('SELECT "values" FROM gene_vectors').pl()["values"]
    is_tumor = con.sql("SELECT state = 'tumor' FROM samples ORDER BY position").pl().to_series()
    tumors = vectors.explode().to_numpy().reshape(len(vectors), -1)[:, is_tumor.to_numpy()]
    tumors.astype(np.float64).tofile(folder / "tumors")
    command = ["Rscript", "-e", DENSITY_LOOP, folder / "tumors", str(tumors.shape[1])]
    theirs = float(subprocess.run(command, capture_output=True, check=True).stdout)
    (ours,) = seconds(query(con, "FROM bimodality('BRCA', use_log := 'none')"))
    rows.append(Row("bimodality, one scale", "R density() loop", ours, theirs, target=5))

    print(HEADER, *rows, sep="\n")
    return all(row.is_met for row in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(sys.argv[1]), Path(scratch)))
