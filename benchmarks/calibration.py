"""How often each p is under 0.05 when there is nothing to find: BRCA with its outcomes shuffled."""

import shutil

import numpy as np
import polars as pl
from harness import Row, connect

import comi_sql

SHUFFLES = 20

_GROUPS = "group_by := 'shuffled', control := 'a', target := 'b'"
# Each query, and whether the method is known to be conservative.
SCANS = {
    "`survival_scan`, median": ("survival_scan('BRCA')", False),
    "`survival_scan`, quartile": ("survival_scan('BRCA', 'quartile')", False),
    "`survival_scan`, best": ("survival_scan('BRCA', 'best')", True),
    "`cox_scan`": ("cox_scan('BRCA')", False),
    "`cox_scan`, with age": ("cox_scan('BRCA', ['age'])", False),
    "`differential_expression`": (
        f"differential_expression('BRCA', permutations := 0, {_GROUPS})",
        False,
    ),
    "`comi_significance`": (f"comi_significance('BRCA', seed := $seed, {_GROUPS})", False),
    "`bimodal_survival`": ("bimodal_survival('BRCA')", False),
    "`bimodal_survival`, with age": ("bimodal_survival('BRCA', adjust_for := ['age'])", False),
    "`bimodal_confounders`": ("bimodal_confounders('BRCA') WHERE name <> 'tcga_site'", False),
}
_DECILES = """SELECT gene, ntile(10) OVER (ORDER BY list_stddev_samp(log2_values)) AS decile
    FROM gene_vectors SEMI JOIN (FROM cox_scan('BRCA') WHERE status = 'ok') USING (cohort, gene)
    WHERE cohort = 'BRCA'"""
_PATIENTS = """SELECT patient, months AS OS_MONTHS, event AS OS_STATUS, age
    FROM survival NATURAL JOIN patients
    WHERE cohort = 'BRCA' AND endpoint = 'OS' ORDER BY patient"""


def rows(study, scratch):
    con = connect(study)
    deciles, patients = con.sql(_DECILES).pl(), con.sql(_PATIENTS).pl()
    copy = shutil.copytree(study, scratch / "shuffled")
    tests = {title: [] for title in SCANS}
    for seed in range(SHUFFLES):
        con = _shuffled(copy, patients, seed)
        for title, (scan, _) in SCANS.items():
            sql = f"SELECT gene, p_value < 0.05 AS is_small FROM {scan.replace('$seed', str(seed))}"
            tests[title].append(con.sql(sql).pl().drop_nulls())
    for title, (_, is_conservative) in SCANS.items():
        found = pl.concat(tests[title]).join(deciles, on="gene")
        by_shuffle = [own.join(deciles, on="gene")["is_small"].mean() for own in tests[title]]
        shares = found.group_by("decile").agg(pl.col("is_small").mean(), pl.len()).sort("decile")
        # Bimodal genes are a few hundred, and nearly all in the top decile.
        shares = shares.filter(pl.col("len") >= 100 * SHUFFLES)["is_small"]
        cells = {
            "Measure": f"{title}: p < 0.05",
            "Mean": f"{found['is_small'].mean():.1%}",
            "Its standard error": f"{np.std(by_shuffle, ddof=1) / np.sqrt(SHUFFLES):.1%}",
            "Over deciles of gene SD": f"{shares.min():.1%} to {shares.max():.1%}",
        }
        yield Row(cells, shares.max() <= 0.07 and (is_conservative or shares.min() >= 0.03))
    yield from _validation(connect(study), patients, scratch)


def _shuffled(study, patients, seed):
    """Follow-up and age move together to other patients, and a tenth of them are put in group a."""
    rng = np.random.default_rng(seed)
    clinical = patients.with_columns(
        patient=rng.permutation(patients["patient"].to_numpy()).astype(str),
        shuffled=np.where(rng.random(len(patients)) < 0.1, "a", "b"),
    )
    comi_sql.import_cohort(study, "BRCA", clinical=clinical, replace=True)
    return connect(study)


def _validation(con, patients, scratch):
    """Cross-validation, with the states of the samples shuffled too, which takes a new import."""
    samples = con.sql("FROM samples WHERE cohort = 'BRCA' ORDER BY position").pl()
    vectors = con.sql(
        """SELECT gene, "values" FROM gene_vectors JOIN cox_scan USING (cohort, gene)
        WHERE cohort = 'BRCA' AND status = 'ok' ORDER BY gene"""
    ).pl()
    names = [f"s{position}" for position in samples["position"]]
    values = vectors["values"].explode().to_numpy().reshape(len(vectors), -1)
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
        comi_sql.import_cohort(study, "BRCA", expression, unit="rsem", samples=table, replace=True)
        for method in ("comi", "cox"):
            sql = f"FROM signature_validation('BRCA', method := '{method}')"
            results.append(connect(study).sql(sql).pl().with_columns(method=pl.lit(method)))
        shutil.rmtree(study)
    results = pl.concat(results)
    for measure, method in (("auc", "comi"), ("concordance", "cox"), ("logrank", "cox")):
        own = results.filter(measure=measure, method=method)
        is_test = measure == "logrank"
        values = (own["p_value"] < 0.05).cast(float) if is_test else own["value"]
        form = ".1%" if is_test else ".3f"
        cells = {
            "Measure": f"`signature_validation` by {method}: {measure}{' p < 0.05' * is_test}",
            "Mean": f"{values.mean():{form}}",
            "Its standard error": f"{values.std() / np.sqrt(SHUFFLES):{form}}",
            "Over deciles of gene SD": "",
        }
        # Three or more of 20 tests at 5% happen one time in 13.
        yield Row(cells, values.sum() < 3 if is_test else abs(values.mean() - 0.5) < 0.03)
