"""Comparisons of groups and correlations, beside their peers.

A peer is warm, and has the expressed genes in memory. We start from Parquet, give every column, and
keep nothing of what an earlier round learnt from the genes.
"""

import numpy as np
import pandas as pd
from harness import Row, afresh, connect, seconds
from peers import COVARIATES, InR
from scipy.stats import rankdata

import comi_sql

_COMPARED = """SELECT position, (side = 'target')::INTEGER AS is_tumor, {}
    FROM compared_samples({}) JOIN samples USING (cohort, sample)
    JOIN patients ON patients.cohort = samples.cohort AND patients.patient = samples.patient
    ORDER BY position"""


def edgepython(counts, factors, samples, scratch):
    import edgepython as edge

    tested, others = samples["is_tumor"].to_numpy(), samples.drop("is_tumor").to_pandas()
    terms = pd.get_dummies(others, drop_first=True)
    design = np.column_stack([np.ones(len(tested)), terms, tested]).astype(float)

    def job():
        own = edge.make_dgelist(counts, lib_size=counts.sum(axis=0).mean() / factors)
        fit = edge.glm_fit(edge.estimate_disp(own, design=design, fast=True), design=design)
        return edge.glm_lrt(fit, coef=design.shape[1] - 1)["table"]["logFC"]

    return job


def illico(counts, factors, samples, scratch):
    import anndata
    from illico import asymptotic_wilcoxon

    groups = pd.DataFrame({"group": samples["is_tumor"].cast(str).to_list()})
    values = np.ascontiguousarray((counts * factors).T, np.float32)
    own = anndata.AnnData(values, obs=groups.set_axis(groups.index.astype(str)))

    def job():
        found = asymptotic_wilcoxon(own, False, "group", "0", n_threads=2)
        return found.loc["1"]["p_value"]

    return job


def spearman(counts, factors, samples, scratch):
    values, age = (counts * factors).astype(np.float32), rankdata(samples[:, 0])

    def job():
        ranks = rankdata(values, axis=1) - (len(age) + 1) / 2
        own = age - age.mean()
        return ranks @ own / np.sqrt(np.einsum("ij,ij->i", ranks, ranks) * (own @ own))

    return job


_THREE = f"'BRCA', adjust_for := {COVARIATES}"
_ONE = "'BRCA', adjust_for := ['age']"
_AIRWAY = "'airway', group_by := 'dex', adjust_for := ['cell']"
_COUNTS = "differential_expression({}, test := 'negative_binomial')"
_AGED = """SELECT position, age FROM samples JOIN patients USING (cohort, patient)
    WHERE cohort = 'BRCA' AND state = 'tumor' AND age IS NOT NULL ORDER BY position"""
_CELLS = """SELECT position, (dex = 'trt')::INTEGER AS is_tumor, cell FROM samples
    WHERE cohort = 'airway' ORDER BY position"""
_ADJUSTED = _COMPARED.format(", ".join(COVARIATES), _THREE)

# The title, our query and its column, the samples, the peer, how near it must be, and the target.
# edgepython has another model of the dispersions and shrinks fold changes, so it is only near.
# fmt: off
JOBS = [
    ("limma, 3 covariates", f"differential_expression({_THREE}, test := 'limma')", "moderated_t",
     _ADJUSTED, "limma", 1e-4, 8),
    ("voom, 3 covariates", f"differential_expression({_THREE})", "moderated_t",
     _ADJUSTED, "voom", 1e-3, 25),
    ("Negative binomial, 1 covariate", _COUNTS.format(_ONE), "log2_fc",
     _COMPARED.format("age", _ONE), edgepython, 0.1, 6),
    ("Negative binomial, airway", _COUNTS.format(_AIRWAY), "log2_fc", _CELLS, edgepython, 0.1, 2),
    ("`roc_scan`", "roc_scan('BRCA')", "p_model",
     _COMPARED.format("", "'BRCA'"), illico, 1e-4, 2),
    ("Spearman", "correlation_scan('BRCA', 'age', 'spearman')", "r", _AGED, spearman, 1e-4, 6),
]
# fmt: on


def rows(data, study, scratch):
    files = data / "experiments"
    comi_sql.import_cohort(
        study,
        "airway",
        files / "airway_counts.tsv.gz",
        unit="counts",
        samples=files / "airway_samples.tsv",
        replace=True,
    )
    con, one_thread = connect(study), connect(study, threads=1)
    for title, call, column, who, peer, tolerance, target in JOBS:
        cohort = "airway" if "airway" in call else "BRCA"
        ours = con.sql(f"FROM {call} WHERE status = 'ok' ORDER BY gene").pl()
        samples = con.sql(who).pl()
        counts, factors = _counts(con, cohort, ours["gene"], samples["position"].to_numpy() - 1)
        jobs = [afresh(own, f"FROM {call}") for own in (con, one_thread)]
        samples = samples.drop("position")
        if isinstance(peer, str):
            (pseudocount,) = con.sql("SELECT pseudocount FROM cohorts WHERE cohort = 'BRCA'").pl()
            values = counts if peer == "voom" else counts * factors / pseudocount.item()
            job = InR(peer, values, samples.with_columns(factor=factors), scratch)
        else:
            job = peer(counts, factors, samples, scratch)
        both, alone, theirs = seconds(*jobs, job, rounds=1 if _ONE in call else 5)
        answers = job()
        agreeing = np.isclose(ours[column], answers, rtol=tolerance, atol=tolerance).mean()
        cells = {
            "Job": title,
            "Peer": getattr(peer, "__name__", peer),
            "Genes": f"{len(ours):,}",
            "Agree": f"{agreeing:.1%} to {tolerance:g}",
            "Ours (s)": f"{both:.3f}",
            "Peer (s)": f"{theirs:.2f}",
            "Speed-up": f"{theirs / both:.1f}",
            "One thread": f"{theirs / alone:.1f}",
            "Target": f"{target}",
        }
        yield Row(cells, agreeing >= 0.95 and theirs / both >= target)


def _counts(con, cohort, genes, places):
    sql = "SELECT DISTINCT sample, position, scale_factor FROM raw_counts(?) NATURAL JOIN samples"
    factors = con.sql(sql, params=[cohort]).pl().sort("position")["scale_factor"].to_numpy()
    vectors = con.sql("FROM gene_vectors WHERE cohort = ?", params=[cohort]).select("gene, values")
    values = genes.to_frame().join(vectors.pl(), "gene", maintain_order="left")["values"]
    counts = (values.explode().to_numpy().reshape(len(genes), -1) / factors.astype(float)).round()
    return np.ascontiguousarray(counts[:, places]), factors[places].astype(float)
