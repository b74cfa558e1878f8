"""The benchmarks: uv run --group benchmarks benchmarks/run.py DATA [SECTION]...

DATA is the folder of real cohorts that the tests use. The exit code is 1 if a target is missed.
"""

import functools
import sys
import tempfile
from pathlib import Path

import everything
import gene_sets
import groups
import interfaces
import overhead
import pages
import peers
import real_nulls
import release
import scale
import shuffled_report
import signatures
import units
from harness import connect, print_table

import comi_sql

COHORTS = {
    "BRCA": ("TCGA-BRCA.htseq_counts", "counts"),
    "GBM": ("gbm_uq", "rsem"),
}


def load(data, study, narrowed_from=None):
    for cohort, (name, unit) in COHORTS.items():
        expressed = None
        if narrowed_from:
            sql = f"SELECT gene FROM cox_scan('{cohort}') WHERE status = 'ok'"
            expressed = connect(narrowed_from).sql(sql).pl()
        comi_sql.import_cohort(
            study,
            cohort,
            data / f"cohorts/{name}.tsv.gz",
            unit=unit,
            clinical=data / f"clinical/{cohort.lower()}_clinical_patient.txt",
            keep_genes=expressed,
        )
    return study


def main(data, names, scratch):
    study = functools.cache(lambda: load(data, scratch / "study"))
    expressed = functools.cache(lambda: load(data, scratch / "expressed", study()))
    counts = data / f"cohorts/{COHORTS['BRCA'][0]}.tsv.gz"

    def tested():
        return signatures.with_tests(data, load(data, scratch / "tested"))

    untuned = functools.cache(lambda: everything.load(data, scratch / "untuned"))
    sections = {
        "everything": lambda: everything.rows(untuned()),
        "interfaces": lambda: interfaces.rows(untuned()),
        "peers": lambda: peers.rows(expressed(), scratch),
        "groups": lambda: groups.rows(data, expressed(), scratch),
        "gene-sets": lambda: gene_sets.rows(data, study()),
        "signatures": lambda: signatures.rows(tested(), scratch),
        "pages": lambda: pages.rows(data, study(), scratch),
        "overhead": lambda: overhead.rows(study(), expressed(), counts, scratch),
        "release": lambda: release.rows(data, COHORTS, scratch),
        "scale": lambda: scale.rows(scratch),
        "calibration": lambda: real_nulls.rows(data, scratch),
        "shuffled-report": lambda: shuffled_report.rows(data, scratch),
        "units": lambda: units.rows(data, scratch),
    }
    if unknown := set(names) - sections.keys():
        sys.exit(f"The sections are {', '.join(sections)}, not {', '.join(unknown)}.")
    verdicts = [print_table(name, sections[name]()) for name in names or sections]
    return all(verdicts)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not main(Path(sys.argv[1]).resolve(), sys.argv[2:], Path(folder)))
