"""The explorer and the report, in a real browser. Needs Chromium."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import requests
from harness import Row, connect, seconds, timed, within
from playwright.sync_api import sync_playwright
from release import GENES, RELEASE, released

import comi_sql
from comi_sql.figures.words import decimal
from comi_sql.report import write_report
from comi_sql.simulate import simulate_cohort

_MEMORY_GB = 2


@contextmanager
def explorer(study):
    command = [sys.executable, "-m", "comi_sql", "explore", study, "--port", "0"]
    command += ["--memory-limit", f"{_MEMORY_GB}GB"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1], server.pid
        finally:
            server.terminate()


def rows(data, study, scratch):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_default_timeout(300_000)
        with explorer(study) as (address, process):
            yield _first_figure(tab, address, data, scratch)
            yield _ten_readers(address, process, study)
        yield from _reports(tab, study, scratch)


def _first_figure(tab, address, data, scratch):
    """Each round has a gene that the explorer has not been asked for."""
    folder, old = released(scratch), scratch / "released study"
    command = [sys.executable, "-m", "comi_sql"]
    options = {"cwd": folder, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": ""}}
    options |= {"check": True, "capture_output": True}
    files = ["--expression", data / "cohorts/TCGA-BRCA.htseq_counts.tsv.gz", "--unit", "counts"]
    files += ["--genes", data / "annotation/gencode.v22.annotation.gene.probeMap.gz"]
    subprocess.run([*command, "import", old, "--cohort", "BRCA", *files], **options)
    ours, theirs = [], []
    for gene in GENES.split()[:8]:

        def show(gene=gene):
            tab.goto(f"{address}gene?cohort=BRCA&gene={gene}", wait_until="commit")
            tab.locator("figure img").first.evaluate("(image) => image.decode()")

        def draw(gene=gene):
            names = ["--cohort", "BRCA", "--gene", gene, "-o", scratch / "figure.svg"]
            subprocess.run([*command, "plot", old, "bands", *names], **options)

        ours.append(timed(show)[0])
        tab.wait_for_selector("[data-ready=true]")
        theirs.append(timed(draw)[0])
    ours, theirs = (sorted(own[1:])[3] for own in (ours, theirs))
    return within("A new gene's first figure", f"{RELEASE}'s `plot bands`", ours, theirs, 0.2)


def _ten_readers(address, process, study):
    """Each has a gene and a horizon of their own, and asks for every panel."""

    def read(number):
        asked = {"gene": GENES.split()[number], "horizon": 60 + number, "cohort": "BRCA"}
        with requests.Session() as session:
            session.trust_env = False
            panels = (asked | {"of": "BRCA", "topic": topic} for topic in range(8))
            return asked, "".join(session.get(f"{address}panel", params=own).text for own in panels)

    with ThreadPoolExecutor(10) as pool:
        took, pages = timed(lambda: list(pool.map(read, range(10))))
    status = Path(f"/proc/{process}/status").read_text()
    peak, right = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9, 0
    for asked, page in pages:
        sql = "SELECT hazard_ratio FROM cox_scan('BRCA', horizon := ?) WHERE gene = ?"
        ((ratio,),) = connect(study).execute(sql, [asked["horizon"], asked["gene"]]).fetchall()
        right += f"hazard ratio {decimal(ratio)} per" in page and 'class="error"' not in page
    job = f"Ten readers' whole pages, in {took:.0f} s, {right} of them right: peak GB"
    row = within(job, "The memory limit", peak, _MEMORY_GB, 1)
    return Row(row.cells, row.is_met and right == 10)


def _reports(tab, study, scratch):
    path, many = scratch / "report.html", scratch / "many"
    write_report(connect(study), path)
    yield within("The report of GBM and BRCA, in MB", "10 MB", path.stat().st_size / 1e6, 10, 1)
    for seed in range(33):
        cohort = simulate_cohort(70, 8, seed, 60_000)
        tables = {"samples": cohort.samples, "clinical": cohort.clinical}
        comi_sql.import_cohort(many, f"C{seed:02}", cohort.expression, unit="counts", **tables)
    write_report(connect(many), path)

    def search():
        tab.goto(path.as_uri())
        tab.get_by_label("Find a gene").fill("risk01")
        tab.keyboard.press("Enter")
        tab.wait_for_selector(".found tbody tr:nth-child(33)")

    job = f"Opening a report of 33 cohorts ({path.stat().st_size / 1e6:.0f} MB), and finding a gene"
    yield within(job, "A minute", *seconds(search, rounds=1), 60, 1)
