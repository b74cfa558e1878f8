import gc
import os
import shutil
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import portalocker
import pytest
from helpers import Lab, floats, matrix_frame, reference
from pages import SIZES

import comi_sql
from comi_sql.clients.demo import build_demo
from comi_sql.simulate import simulate_cohort, write_gene_sets


def pytest_collection_modifyitems(items):
    gc.freeze()  # Searching all that is imported for cycles is slow.
    gc.set_threshold(100_000)
    for item in items:
        if {"data", "browser"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Gives the folder of a name, which the first worker that asks builds for them all."""
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent

    def folder_of(name, build):
        folder = root / name / "study"
        with portalocker.Lock(root / f"{name}.lock", timeout=1200):
            if not (root / f"{name}.built").exists():
                folder.parent.mkdir()
                build(folder)
                (root / f"{name}.built").touch()
        return folder

    return folder_of


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def bare():
    """A connection with no study."""
    return comi_sql.connect()


@pytest.fixture(scope="session")
def study(once):
    return once("simulated", build_study)


def build_study(folder):
    """Simulated cohorts: A and B are whole, and each of the others lacks something."""
    shapes = {
        "A": (200, 30, 1000),
        "B": (120, 15, 800),
        "NO_NORMALS": (60, 0, 300),
        "NO_SURVIVAL": (60, 5, 300),
        "SMALL": (12, 4, 300),
    }
    for seed, (name, (tumors, normals, genes)) in enumerate(shapes.items(), 1):
        cohort = simulate_cohort(tumors, normals, seed, genes)
        clinical = cohort.clinical
        if name == "NO_SURVIVAL":
            clinical = clinical.drop(pl.selectors.starts_with("OS_"))
        tables = {"samples": cohort.samples, "clinical": clinical}
        tables |= {"mutations": cohort.mutations} if name in "AB" else {}
        # Small row groups, so that even these cohorts come in several batches.
        with mock.patch("comi_sql.importing.cohort.assay.genes_per_row_group", return_value=256):
            comi_sql.import_cohort(
                folder, name, cohort.expression, unit="counts", disease="simulated", **tables
            )
        if name in "AB":
            comi_sql.import_cohort(folder, name, assay="copy_number", values=cohort.copy_number)
    gene_sets, systems = write_gene_sets(folder.parent, 800)
    comi_sql.annotate(folder, gene_sets, hierarchy=[systems])


@pytest.fixture(scope="session")
def con(study):
    return comi_sql.connect(study)


@pytest.fixture(scope="session")
def trial(tmp_path_factory):
    """The experiment of groups.R: whole, with missing values, and each of these with its donors."""
    given, lab = reference("groups"), Lab(tmp_path_factory.mktemp("trial"))
    samples, gapped = pl.DataFrame(given["samples"]), floats(given["counts"])
    gapped.ravel()[given["gaps"]] = np.nan
    for name, counts in (("whole", floats(given["counts"])), ("gaps", gapped)):
        genes = {f"G{i:03}": row for i, row in enumerate(counts.tolist())}
        for suffix, table in (("", samples.rename({"donor": "line"})), (" pairs", samples)):
            matrix = matrix_frame(genes, samples["sample"])
            con = lab.load(matrix, name + suffix, unit="counts", samples=table)
    return con


@pytest.fixture(scope="session")
def three(tmp_path_factory):
    """The cohorts of replication.R."""
    lab = Lab(tmp_path_factory.mktemp("three"))
    for name, own in reference("replication")["cohorts"].items():
        patients = [f"{name}{place:03}" for place in range(len(own["x"]))]
        genes = {f"G{k:02}": row for k, row in enumerate(floats(own["x"]).T.tolist(), 1)}
        clinical = pl.DataFrame(own["clinical"]).with_columns(patient=pl.Series(patients))
        clinical = clinical.rename({"months": "OS_MONTHS", "event": "OS_STATUS"})
        con = lab.load(matrix_frame(genes, patients), name, unit="log2", clinical=clinical)
    return con


@pytest.fixture(scope="session")
def demo_study(once):
    """Large enough that the planted genes do not sway the samples' scaling, so noise is noise."""
    return once("demo", build_demo)


@pytest.fixture(scope="session")
def demo(demo_study):
    return comi_sql.connect(demo_study)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("COMI_SQL_TEST_DATA"):
        pytest.skip("COMI_SQL_TEST_DATA does not name a folder of real data")
    return Path(os.environ["COMI_SQL_TEST_DATA"])


@pytest.fixture(scope="session")
def real_study(data, once):
    return once("real", partial(build_real, data))


def build_real(data, folder):
    cohorts = {
        "GBM": ("gbm_uq", "rsem", "gbm"),
        "BRCA": ("TCGA-BRCA.htseq_counts", "counts", "brca"),
    }
    for name, (expression, unit, clinical) in cohorts.items():
        comi_sql.import_cohort(
            folder,
            name,
            data / f"cohorts/{expression}.tsv.gz",
            unit=unit,
            clinical=data / f"clinical/{clinical}_clinical_patient.txt",
            genes=data / "annotation/gencode.v22.annotation.gene.probeMap.gz",
        )


@pytest.fixture(scope="session")
def real(real_study):
    return comi_sql.connect(real_study)


@pytest.fixture(scope="session")
def genomics_study(data, real_study, once):
    return once("genomics", partial(build_genomics, data, real_study))


@pytest.fixture(scope="session")
def genomics(genomics_study):
    return comi_sql.connect(genomics_study)


def build_genomics(data, real_study, folder):
    """The real cohorts with their mutations, copy number and proteins, and the hallmarks."""
    shutil.copytree(real_study, folder)
    for name in ("GBM", "BRCA"):
        files = {"mutations": "*mc3*", "copy_number": "*by_genes*", "protein": "*RPPA*"}
        found = {own: next(data.glob(f"genomics/*{name}{end}")) for own, end in files.items()}
        comi_sql.import_cohort(folder, name, mutations=found.pop("mutations"))
        for assay, path in found.items():
            turned = "samples_in_rows" in path.name
            comi_sql.import_cohort(folder, name, assay=assay, values=path, samples_in_rows=turned)
    comi_sql.annotate(folder, data / "annotation/h.all.v7.0.symbols.gmt")


@pytest.fixture(scope="session")
def expected(data):
    def read(name):
        (path,) = (data / "expected").glob(f"gbm_uq.{name}.tsv*")
        return pl.read_csv(path, separator="\t", null_values=["NA"], infer_schema_length=None)

    return read


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture(params=SIZES)
def tab(browser, request):
    """A tab that must see no error or dialog, and ask nothing of any other place than its page's."""
    tab, seen, requests = browser.new_page(viewport=SIZES[request.param]), [], []
    tab.set_default_timeout(120_000)
    tab.on("console", lambda item: "status of 422" in item.text or seen.append(item.text))
    for event in ("pageerror", "dialog"):
        tab.on(event, lambda item: seen.append(item))
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    assert seen == []
    assert (
        len({url.rpartition("/")[0] for url in requests if url.startswith(("http", "file"))}) == 1
    )
    tab.close()
