"""This checkout beside the last release, on the same files: each scan's time, imports and disk."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from harness import seconds, within

RELEASE, COMMIT = "0.2.0", "3acb8f1"
ROOT = Path(__file__).parents[1]

SCANS = (
    *("comi_scores({})", "differential_expression({})", "survival_scan({})", "cox_scan({})"),
    *("cox_scan({}, ['age'])", "bimodality({})", "gene_rankings({})", "comi_significance({})"),
    "biomarkers({})",
)
# Each with the most of the release's time that it may take. Every call is of another gene.
ONE_GENE = {
    "kaplan_meier('C', {})": 0.2,
    "cox_model('C', {}, ['age'])": 0.2,
    "gene_summary({})": 0.2,
}
GENES = "FOXM1 EGFR PBK MKI67 CDK4 PTEN MYC CCNB2 TOP2A VEGFA CD44 RRM2 MDM2 AURKA PLK1 BIRC5 STAT3"

# Each checkout runs in a process of its own, which takes a line of Python at a time.
_WORKER = """
import sys, comi_sql
for line in sys.stdin:
    exec(line)
    print(flush=True)
"""


class Checkout:
    def __init__(self, folder, study):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen([sys.executable, "-c", _WORKER], cwd=folder, **pipes)
        self.folder, self.study = folder, study

    def job(self, code):
        def run():
            print(
                code.replace("STUDY", repr(str(self.study))), file=self._process.stdin, flush=True
            )
            if self._process.stdout.readline() != "\n":
                raise RuntimeError(f"This failed: {code}")

        return run

    def each_gene(self, call):
        jobs = (self.job(_query(call.format(repr(gene)))) for gene in GENES.split())
        return lambda: next(jobs)()

    def command(self, query):
        arguments = [sys.executable, "-m", "comi_sql", "sql", self.study, query]
        # Some machines turn off Python's cache of bytecode, which users have.
        options = {"cwd": self.folder, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": ""}}
        return lambda: subprocess.run(arguments, capture_output=True, check=True, **options)

    def megabytes(self):
        return sum(path.stat().st_size for path in self.study.rglob("*.parquet")) / 1e6


def _query(call):
    return f"con.sql({'FROM ' + call!r}).to_arrow_table()"


def released(scratch):
    """The folder of the release's code."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(scratch / RELEASE, filter="data")
    return scratch / RELEASE


def rows(data, cohorts, scratch):
    folders = ROOT, released(scratch)
    for cohort, (name, unit) in cohorts.items():
        both = [Checkout(folder, scratch / f"{cohort} by {folder.name}") for folder in folders]
        files = {
            "expression": str(data / f"cohorts/{name}.tsv.gz"),
            "clinical": str(data / f"clinical/{cohort.lower()}_clinical_patient.txt"),
        }
        load = f"comi_sql.import_cohort(STUDY, 'C', unit='{unit}', replace=True, **{files})"
        times = seconds(*(each.job(load) for each in both), rounds=3)
        yield within(f"{cohort}: import", RELEASE, *times, 1)
        yield within(f"{cohort}: disk, in MB", RELEASE, *(each.megabytes() for each in both), 0.6)

        # The release needs a probe map to know a gene by its symbol.
        names = {"genes": str(data / "annotation/gencode.v22.annotation.gene.probeMap.gz")}
        both[1].job(f"{load[:-1]}, **{names})")()
        for each in both:
            each.job(
                "con = comi_sql.connect(STUDY); con.execute('SET enable_progress_bar = false')"
            )()
        for scan in SCANS:
            code = _query(scan.format("'C'"))
            times = seconds(*(each.job(code) for each in both), rounds=9)
            yield within(f"{cohort}: `{scan.format('…').replace('(…)', '')}`", RELEASE, *times, 1)
        for call, most in ONE_GENE.items():
            name = call.partition("(")[0]
            times = seconds(*(each.each_gene(call) for each in both), rounds=len(GENES.split()) - 1)
            yield within(f"{cohort}: `{name}`", RELEASE, *times, most)
            times = seconds(
                *(each.command(f"FROM {call.format(repr('FOXM1'))}") for each in both), rounds=3
            )
            yield within(f"{cohort}: `{name}` by `comi-sql sql`", RELEASE, *times, 0.5)
