"""This checkout beside the last release, on the same files: each scan's time, imports and disk."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from harness import seconds, timed, within

RELEASE, COMMIT = "0.3.0", "93c9a89"
ROOT = Path(__file__).parents[1]

_HALVES = """differential_expression({}, group_by := 'half', target := 'true', variables := ARRAY(
    SELECT struct_pack(sample, half := hash(sample) % 2 = 0) FROM samples WHERE state = 'tumor'))"""
_FEW = """differential_expression({}, group_by := 'few', target := 'true', variables := ARRAY(
    SELECT struct_pack(sample, few := row_number() OVER (ORDER BY hash(sample)) <= 10)
    FROM samples WHERE state = 'tumor'))"""
# Each with its name, and the most of the release's time that it may take.
SCANS = {
    _HALVES: ("Two halves of the tumors", 1),
    _FEW: ("Ten tumors against the rest", 2),
    "differential_expression({})": ("Tumors against normals", 1),
    **{
        call: (f"`{call.format('…').replace('(…)', '')}`", 1)
        for call in (
            *("comi_scores({})", "survival_scan({})", "cox_scan({})", "cox_scan({}, ['age'])"),
            *("bimodality({})", "gene_rankings({})", "comi_significance({})", "biomarkers({})"),
            "signature_validation({}, method := 'lasso')",
        )
    },
}
_WITH_FEW_NORMALS = ("GBM", "differential_expression({})")
# Every call of these is of another gene.
ONE_GENE = ("kaplan_meier('C', {})", "cox_model('C', {}, ['age'])", "gene_summary({})")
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

    def command(self, *words, **environment):
        arguments = [sys.executable, "-m", "comi_sql", *words]
        # Some machines turn off Python's cache of bytecode, which users have.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
        options = {"cwd": self.folder, "env": environment, "capture_output": True, "check": True}
        return lambda: subprocess.run(arguments, **options)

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
        yield within(f"{cohort}: disk, in MB", RELEASE, *(each.megabytes() for each in both), 1.01)

        for each in both:
            each.job(
                "con = comi_sql.connect(STUDY); con.execute('SET enable_progress_bar = false')"
            )()
            each.job("from benchmarks.harness import forget")()
        for scan, (name, most) in SCANS.items():
            code = "forget(con); " + _query(scan.format("'C'"))
            times = seconds(*(each.job(code) for each in both), rounds=9)
            most = 2 if (cohort, scan) == _WITH_FEW_NORMALS else most
            yield within(f"{cohort}: {name}", RELEASE, *times, most)
        for call in ONE_GENE:
            name = call.partition("(")[0]
            times = seconds(*(each.each_gene(call) for each in both), rounds=len(GENES.split()) - 1)
            yield within(f"{cohort}: `{name}`", RELEASE, *times, 1)
            times = seconds(
                *(
                    each.command("sql", each.study, f"FROM {call.format(repr('FOXM1'))}")
                    for each in both
                ),
                rounds=3,
            )
            yield within(f"{cohort}: `{name}` by `comi-sql sql`", RELEASE, *times, 1)
        runs = (each.command("run", each.study, "--out", f"{each.study} results") for each in both)
        yield within(f"{cohort}: `run`", RELEASE, *seconds(*runs, rounds=1), 1)

    demos = (
        each.command("demo", f"{each.study} demo", NUMBA_CACHE_DIR=f"{each.study} kernels")
        for each in both
    )
    yield within("The first `demo`, compiling", RELEASE, *(timed(job)[0] for job in demos), 1)
