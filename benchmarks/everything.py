"""All that `comi_help` lists, with its defaults, on cohorts that the code was not tuned to."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from harness import Row, connect, forget, timed
from signatures import with_tests

import comi_sql
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.parameters import PARAMETERS
from comi_sql.engine.messages import as_comi_error
from comi_sql.sqltext import constant

COHORTS = ("READ", "LIHC", "SCANB", "LARGE")
_FILES = {
    "READ": ("TCGA-READ.legacy_rsem_raw_count", "counts", "coad"),
    "LIHC": ("TCGA-LIHC.htseq_fpkm.179of424", "fpkm", "lihc"),
}
_COPIES = 10
_SOME_GENES = "ARRAY(SELECT gene FROM genes WHERE cohort = $ ORDER BY hash(gene) LIMIT 200)"

# What a parameter with no default gets, where $ is the cohort, unless it declares an example.
_ARGUMENTS = {
    "cohort_name": "$",
    "cohort_names": "[$, 'GSE3143']",
    "test_cohorts": "['GSE3143']",
    "gene_name": "'AURKA'",
    "variable": "'AURKA'",
    "names": "['AURKA', 'state']",
    "group_by": "'mutation:TP53'",
    "assay": "'copy_number'",
    "genes": _SOME_GENES,
    "gene_set_name": "'Cell Cycle Checkpoints'",
}
# By their defaults, these would need normal samples.
_BY_VARIABLE = {
    "gsea": ["variable"],
    "gsea_curve": ["variable", "gene_set_name"],
    "enrichment": ["variable"],
}


def load(data, study):
    """LARGE has each of LIHC's samples ten times, with noise. The other assays are noise."""
    for name, (file, unit, clinical) in _FILES.items():
        clinical = data / f"clinical/{clinical}_clinical_patient.txt"
        expression = data / f"cohorts/{file}.tsv.gz"
        comi_sql.import_cohort(study, name, expression, unit=unit, clinical=clinical)
    rng = np.random.default_rng(0)
    _enlarge(study, rng)
    with_tests(data, study)
    for name in COHORTS:
        _add_assays(study, name, rng)
    files = data / "annotation"
    systems = sorted(files.glob("ReactomePathways*"))
    comi_sql.annotate(study, files / "reactome_2025-01.symbols.gmt", hierarchy=systems)
    return study


def _enlarge(study, rng):
    con = connect(study)
    matrix = comi_sql.matrix(con, "LIHC", log2=False)
    copies = f"range({_COPIES}) AS copies(copy) WHERE cohort = 'LIHC'"
    samples = con.sql(
        "SELECT copy || '-' || sample AS sample, copy || '-' || patient AS patient, state,"
        f" sample AS source FROM samples, {copies}"
    ).pl()
    clinical = con.sql(
        "SELECT copy || '-' || patient AS patient, age, sex, months + copy / 30 AS OS_MONTHS,"
        " event AS OS_STATUS FROM patients JOIN survival USING (cohort, patient),"
        f" {copies} AND endpoint = 'OS'"
    ).pl()
    noisy = {
        sample: matrix[source] * rng.lognormal(0, 0.3, len(matrix)).astype(np.float32)
        for sample, source in samples["sample", "source"].rows()
    }
    expression = pl.DataFrame({"gene": matrix["gene"]} | noisy)
    tables = {"samples": samples.drop("source"), "clinical": clinical}
    comi_sql.import_cohort(study, "LARGE", expression, unit="fpkm", **tables)


def _add_assays(study, name, rng):
    con, own = connect(study), f"WHERE cohort = '{name}'"
    tumors = con.sql(f"SELECT sample FROM samples {own} AND state = 'tumor'").pl()["sample"]
    genes = con.sql(f"SELECT gene FROM genes {own} ORDER BY mean DESC LIMIT 20000").pl()["gene"]
    steps = rng.choice(np.arange(-2, 3, dtype=np.int8), (len(genes), len(tumors)))
    steps = genes.to_frame().hstack(pl.DataFrame(steps, schema=tumors.to_list(), orient="row"))
    comi_sql.import_cohort(study, name, assay="copy_number", values=steps)
    owners, mutants = np.repeat(tumors.to_numpy(), 100), tumors[::3]
    mutations = {
        "Hugo_Symbol": [*rng.choice(genes[:3000], len(owners)), *["TP53"] * len(mutants)],
        "Tumor_Sample_Barcode": [*owners, *mutants],
        "Variant_Classification": "Missense_Mutation",
    }
    comi_sql.import_cohort(study, name, mutations=pl.DataFrame(mutations))


def queries(con, cohort):
    """A query for each name. A function has its example, and a macro stands for its view."""
    entries = con.sql("SELECT name, kind, parameters, example FROM comi_help").fetchall()
    found = {}
    for name, kind, parameters, example in entries:
        if kind == "table macro":
            needed = [own for own in parameters.split(", ") if re.fullmatch(r"\w+", own)]
            needed += _BY_VARIABLE.get(name, [])
            given = ", ".join(f"{own} := {_argument(own)}" for own in needed)
            found[name] = f"FROM {name}({given})".replace("$", repr(cohort))
        elif kind == "view":
            has_cohort = "cohort" in con.sql(f"FROM {name}").columns
            found.setdefault(name, f"FROM {name}" + f" WHERE cohort = {cohort!r}" * has_cohort)
        else:
            example = re.sub("|".join(f"'{own}'" for own in COHORTS), repr(cohort), example)
            found[name] = re.sub(r"(gene = |find_gene\('\w+', )'[^']*'", r"\1'AURKA'", example)
    return dict(sorted(found.items()))


def _argument(name):
    return _ARGUMENTS.get(name) or constant(PARAMETERS[name].example)


def _measured(con, sql):
    """Seconds and the process's peak in GB, for a new question whose kernels are loaded."""

    def job():
        forget(con)
        Path("/proc/self/clear_refs").write_text("5")
        for _ in con.sql(sql).to_arrow_reader(8192):
            pass

    try:
        elapsed = timed(job)[0]
        elapsed = elapsed if "LARGE" in sql and elapsed > 1 else timed(job)[0]
    except duckdb.InvalidInputException as error:
        if isinstance(as_comi_error(error), InsufficientDataError):
            return None
        raise
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return elapsed, int(peak) * 1024 / 1e9


def _each(study, asked):
    with connect(study) as con:
        return [_measured(con, sql) for sql in asked]


def rows(study):
    asked = [queries(connect(study), cohort) for cohort in COHORTS]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for name in asked[0]:
            found = pool.submit(_each, study, [own[name] for own in asked]).result()
            cells = ["{:.2f} s, {:.1f} GB".format(*own) if own else "" for own in found]
            is_met = any(found) and all(own[1] < 4 for own in found if own)
            yield Row({"Name": f"`{name}`"} | dict(zip(COHORTS, cells, strict=True)), is_met)
