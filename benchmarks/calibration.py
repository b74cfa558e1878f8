"""How often each p is small when there is nothing to find: real cohorts, with their follow-up and
their groups dealt to the patients at random."""

import shutil

import numpy as np
import polars as pl
from harness import Row, connect

import comi_sql

SHUFFLES = 40

# The most that may be under 0.05, be under 0.001, and have any q under 0.05. Seven or more of 40
# shuffles at 5% happen one time in 300.
_MOST = 0.07, 0.003, 6 / SHUFFLES

# Each cohort's file, unit and clinical table, and the sizes of its group a against the rest.
_CDR = "TCGA-CDR-SupplementalTableS1.xlsx"
COHORTS = {
    "BRCA": ("TCGA-BRCA.htseq_counts", "counts", "brca_clinical_patient.txt", [109]),
    "GBM": ("TCGA-GBM.htseq_counts", "counts", "gbm_clinical_patient.txt", [5, 76]),
    "LIHC": ("TCGA-LIHC.htseq_fpkm.179of424", "fpkm", "lihc_clinical_patient.txt", [5]),
    "CHOL": ("TCGA-CHOL.htseq_counts", "counts", _CDR, [3, 18]),
}

_OF_FOLLOW_UP = {
    "`survival_scan`": "survival_scan('C')",
    "`survival_scan`, quartile": "survival_scan('C', 'quartile')",
    "`survival_scan`, best": "survival_scan('C', 'best')",
    "`cox_scan`": "cox_scan('C')",
    "`cox_scan`, with age": "cox_scan('C', ['age'])",
    "`bimodal_survival`": "bimodal_survival('C')",
    "`bimodal_survival`, with age": "bimodal_survival('C', adjust_for := ['age'])",
    # The site is not shuffled, and its true findings would loosen the others' q.
    "`bimodal_confounders`": """(
        SELECT p_value, p_value * count(*) OVER () / rank() OVER (ORDER BY p_value) AS q_value
        FROM bimodal_confounders('C') WHERE name <> 'tcga_site' AND p_value IS NOT NULL)""",
    "`cluster_survival`": """(SELECT p_value, p_adjusted AS q_value
        FROM cluster_survival('C', seed := $seed) WHERE comparison = 'all')""",
}
_GROUPS = "group_by := '$groups', control := 'b', target := 'a'"
_OF_GROUPS = {
    "`comi_significance`": f"comi_significance('C', seed := $seed, {_GROUPS})",
    "`pathway_enrichment`": f"pathway_enrichment('C', methods := ['comi'], {_GROUPS})",
    "`subsystem_scores`": f"subsystem_scores('C', methods := ['comi'], {_GROUPS})",
}
_PATIENTS = """SELECT patient, months AS OS_MONTHS, event AS OS_STATUS, age
    FROM survival NATURAL JOIN patients WHERE endpoint = 'OS' ORDER BY patient"""


def rows(data, scratch):
    for cohort, (name, unit, clinical, sizes) in COHORTS.items():
        study, files = scratch / f"shuffled {cohort}", data / "annotation"
        expression, clinical = data / f"cohorts/{name}.tsv.gz", data / "clinical" / clinical
        comi_sql.import_cohort(study, "C", expression, unit=unit, clinical=clinical)
        hierarchy = sorted(files.glob("ReactomePathways*"))
        comi_sql.annotate(study, files / "reactome_2025-01.symbols.gmt", hierarchy=hierarchy)
        patients = connect(study).sql(_PATIENTS).pl()
        if cohort == "BRCA":
            yield from _validation(connect(study), patients, scratch)

        scans = dict(_OF_FOLLOW_UP)
        for size in sizes:
            for title, scan in _OF_GROUPS.items():
                title = f"{title}, {size} against {len(patients) - size}"
                scans[title] = scan.replace("$groups", f"of_{size}")
        if len(patients) < 50:
            scans = {title: scan for title, scan in scans.items() if "bimodal" not in title}
        tests = {title: [] for title in scans}
        for seed in range(SHUFFLES):
            con = _shuffled(study, patients, sizes, seed)
            for title, scan in scans.items():
                sql = f"SELECT p_value, q_value FROM {scan.replace('$seed', str(seed))}"
                tests[title].append(con.sql(sql).pl().drop_nulls())
            con.close()
        yield from (judged(cohort, title, own) for title, own in tests.items())


def judged(cohort, title, shuffles):
    p = pl.concat(shuffles)["p_value"]
    calls = [(own["q_value"] < 0.05).sum() for own in shuffles]
    with_any = np.count_nonzero(calls)
    shares = (p < 0.05).mean(), (p < 0.001).mean(), with_any / SHUFFLES
    cells = {
        "Cohort": cohort,
        "Analysis": title,
        "p < 0.05": f"{shares[0]:.1%}",
        "p < 0.001": f"{shares[1]:.2%}",
        f"Shuffles of {SHUFFLES} with any q < 0.05": str(with_any),
        "Median calls": f"{np.median(calls):g}",
    }
    # With one test a shuffle, its share of small p is the last figure.
    counted = slice(2, None) if len(p) <= SHUFFLES else slice(None)
    return Row(cells, all(np.less_equal(shares, _MOST)[counted]))


def _shuffled(study, patients, sizes, seed):
    """Follow-up and age move together to other patients, some of whom are put in group a."""
    rng = np.random.default_rng(seed)
    groups = {
        f"of_{size}": np.where(rng.permutation(len(patients)) < size, "a", "b") for size in sizes
    }
    others = rng.permutation(patients["patient"].to_numpy()).astype(str)
    clinical = patients.with_columns(patient=others, **groups)
    comi_sql.import_cohort(study, "C", clinical=clinical, replace=True)
    return connect(study)


def _validation(con, patients, scratch):
    """Cross-validation, with the states of the samples shuffled too, which takes a new import."""
    samples = con.sql("FROM samples WHERE state IN ('tumor', 'normal') ORDER BY position").pl()
    vectors = con.sql(
        """SELECT gene, "values" FROM gene_vectors JOIN cox_scan USING (cohort, gene)
        WHERE cohort = 'C' AND status = 'ok' ORDER BY gene"""
    ).pl()
    names = [f"s{position}" for position in samples["position"]]
    values = vectors["values"].explode().to_numpy().reshape(len(vectors), -1)
    values = values[:, samples["position"].to_numpy() - 1]
    expression = vectors.select("gene").hstack(pl.DataFrame(values, schema=names))
    results = []
    for seed in range(SHUFFLES):
        rng = np.random.default_rng(seed)
        table = patients[rng.integers(len(patients), size=len(names))].with_columns(
            sample=pl.Series(names),
            patient=pl.Series(names),
            state=rng.permutation(samples["state"].to_numpy()).astype(str),
        )
        study = scratch / "relabelled"
        comi_sql.import_cohort(study, "C", expression, unit="rsem", samples=table, replace=True)
        for method in ("comi", "cox"):
            sql = f"FROM signature_validation('C', method := '{method}')"
            results.append(
                connect(study).sql(sql).pl().with_columns(method=pl.lit(method), seed=seed)
            )
        shutil.rmtree(study)
    results = pl.concat(results)
    for measure, method in (("tumor_normal_auc", "comi"), ("concordance", "cox")):
        mean = results.filter(measure=measure, method=method)["value"].mean()
        title = f"`signature_validation` by {method}: its mean {measure} is {mean:.3f}"
        tests = results.filter(measure="logrank", method=method)
        row = judged("BRCA", title, tests.with_columns(q_value="p_value").partition_by("seed"))
        yield Row(row.cells, row.is_met and abs(mean - 0.5) < 0.03)
