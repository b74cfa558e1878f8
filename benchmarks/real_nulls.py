"""The tests' calibration suite in full, with real tumors as the noise."""

import shutil
import sys
from pathlib import Path

import numpy as np
from harness import Row, connect

import comi_sql

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from calibration import nulls
from calibration.checks import CHECKS
from calibration.judging import tallies
from calibration.tumors import Tumors

DRAWS = 40

# Each cohort's file and unit, and about how many of its patients die in a month.
_COHORTS = {
    "GBM": ("TCGA-GBM.htseq_counts", "counts", 0.05),
    "LIHC": ("TCGA-LIHC.htseq_fpkm.179of424", "fpkm", 0.015),
    "BRCA": ("TCGA-BRCA.htseq_counts", "counts", 0.004),
}
_MOST_TUMORS, _LEAST_NORMALS = 300, 50
_BY_SIZE = ("differential_expression", "group_scan")


def real_tumors(data, scratch, cohort):
    """The expressed coding genes of up to 300 tumors, and the hallmarks."""
    name, unit, death_rate = _COHORTS[cohort]
    study = scratch / f"{cohort} as noise"
    comi_sql.import_cohort(study, cohort, data / f"cohorts/{name}.tsv.gz", unit=unit)
    with connect(study) as con:
        wanted = "SELECT gene FROM genes WHERE is_expressed AND gene_type = 'protein_coding'"
        genes = con.sql(f"{wanted} ORDER BY hash(gene)").pl()["gene"].to_list()
        states = con.sql("SELECT state FROM samples ORDER BY position").pl()["state"].to_numpy()
        values = comi_sql.matrix(con, cohort, genes, log2=unit != "counts").drop("gene").to_numpy()
    logs = np.log2(values + 0.01) if unit == "counts" else values
    lines = (data / "annotation/h.all.v7.0.symbols.gmt").read_text().splitlines()
    sets = {name: members for name, _, *members in (line.split("\t") for line in lines)}
    tumors = np.flatnonzero(states == "tumor")
    tumors = np.random.default_rng(0).permutation(tumors)[:_MOST_TUMORS]
    normals = logs[:, states == "normal"]
    return Tumors(genes, logs[:, tumors], normals, sets, unit == "counts", death_rate)


def rows(data, scratch):
    for cohort in _COHORTS:
        tumors = real_tumors(data, scratch, cohort)
        checks = [c for c in CHECKS if tumors.are_counts or c.variant != "negative binomial"]
        for null in dict.fromkeys(null for check in checks for null in check.nulls):
            if null is not nulls.unequal_spread or tumors.normal_logs.shape[1] >= _LEAST_NORMALS:
                facing = [check for check in checks if null in check.nulls]
                yield from _rows(cohort, null.__name__, null, facing, tumors, scratch)
        for size in nulls.GROUP_SIZES:
            by_size = [check for check in checks if check.title in _BY_SIZE]
            name = f"{size} against the rest"
            yield from _rows(cohort, name, nulls.shuffled, by_size, tumors, scratch, sizes=[size])
        powered = [check for check in checks if check.least_found]
        found = tallies(nulls.planted, powered, tumors, scratch / f"planted {cohort}", 1)
        missed = [c.title for c in powered if found[c.title].calls[0] < c.least_found]
        calls = f"found by {len(powered) - len(missed)} of {len(powered)}"
        yield Row(_cells(cohort, "planted", ", ".join(missed) or "all", calls), not missed)


def _rows(cohort, name, null, checks, tumors, scratch, **options):
    for title, tally in tallies(null, checks, tumors, scratch / "nulls", DRAWS, **options).items():
        shares = (tally.under_5_percent, tally.under_1_per_mille, tally.missing)
        means = (f"{np.mean(each):.2%}" if each else "" for each in shares)
        yield Row(
            _cells(cohort, name, title, f"{tally.draws_with_calls} of {len(tally.calls)}", *means),
            not tally.faults,
        )
    shutil.rmtree(scratch / "nulls")


def _cells(*cells):
    titles = ("Cohort", "Null", "Analysis", "Draws with a call")
    titles += ("p < 0.05", "p < 0.001", "Interval misses")
    return dict(zip(titles, [*cells, "", "", ""], strict=False))
