"""Each analysis beside the tools that people use for it, on the same genes.

Both sides get the cohort's expressed genes, since our scans would skip the others. A peer
has the linear values in memory, and we start from Parquet. A slow peer is timed on evenly spaced
genes, and scaled up.
"""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import survival
from harness import Row, connect, query, seconds, timed
from lifelines.statistics import logrank_test

COVARIATES = ["age", "sex", "radiation_therapy"]

_SAMPLES = "FROM samples AS s WHERE cohort = $cohort AND state IN ('tumor', 'normal')"
COMPARED = f"SELECT position, (state = 'tumor')::INTEGER AS is_tumor {_SAMPLES}"
TUMORS = f"{COMPARED} AND state = 'tumor'"
_FOLLOWED = """FROM samples JOIN survival USING (cohort, patient)
    JOIN patients USING (cohort, patient)
    WHERE cohort = $cohort AND state = 'tumor' AND endpoint = 'OS'"""
FOLLOWED = f"SELECT position, months, event {_FOLLOWED}"
ADJUSTED = f"""SELECT position, months, event, {", ".join(COVARIATES)} {_FOLLOWED}
    AND {" AND ".join(f"{name} IS NOT NULL" for name in COVARIATES)}"""


def numpy_comi(values, samples, scratch):
    is_tumor = samples["is_tumor"].to_numpy() == 1

    def job():
        x = np.log2(values + 1)
        sigma = x.std(axis=1, ddof=1).mean()
        centre = (x[:, is_tumor].mean(axis=1) + x[:, ~is_tumor].mean(axis=1)) / 2
        symbols = np.clip(np.ceil((x - centre[:, None]) / sigma + 2.5), 0, 6).astype(np.int8)
        groups = symbols[:, ~is_tumor], symbols[:, is_tumor]
        joint = np.array([[(g == s).sum(axis=1) for s in range(7)] for g in groups]) / x.shape[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = joint * np.log2(joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True))
        return np.nansum(terms, axis=(0, 1)) * abs(groups[0].mean(axis=1) - groups[1].mean(axis=1))

    return seconds(job, rounds=3)[0], job()


def rust_logrank(x, samples, scratch):
    time, event = samples["months"].to_list(), samples["event"].to_list()

    def job():
        groups = (x > np.median(x, axis=1, keepdims=True)).astype(np.int32)
        test = survival.validation.logrank_test
        return [test(time, event, group).statistic for group in groups.tolist()]

    return seconds(job, rounds=3)[0], job()


def lifelines_logrank(x, samples, scratch):
    time, event = samples["months"].to_numpy(), samples["event"].to_numpy()
    halves = x > np.median(x, axis=1, keepdims=True)
    return timed(
        lambda: [
            logrank_test(time[h], time[~h], event[h], event[~h]).test_statistic for h in halves
        ]
    )


def in_r(name, x, samples, scratch):
    x.tofile(scratch / "values")
    samples.write_csv(scratch / "samples.csv")
    command = ["Rscript", Path(__file__).with_name("peers.R"), name, scratch]
    lines = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()
    elapsed, *answers = (float(line.replace("NA", "nan")) for line in lines)
    return elapsed, answers


@dataclass
class Job:
    title: str
    sql: str
    column: str
    samples: str
    peer_name: str
    peer: Callable
    target: float | None
    genes: int | None = None
    cohorts: tuple[str, ...] = ("BRCA", "GBM")


_SPLIT = "`survival_scan`", "FROM survival_scan({})", "chi2", FOLLOWED
_T = """SELECT gene, t, moderated_t, p_value, q_value
    FROM differential_expression({}, test := 'limma')"""
_SAM = """SELECT gene, t, sam_d, sam_q_value
    FROM differential_expression({}, permutations := 100, test := 'limma')"""
# fmt: off
JOBS = [
    Job(*_SPLIT, "PyPI `survival` (Rust)", rust_logrank, 6),
    Job(*_SPLIT, "R `survdiff`", partial(in_r, "survdiff"), None, 1000),
    Job(*_SPLIT, "lifelines", lifelines_logrank, None, 200),
    Job("`split := 'best'`", "FROM survival_scan({}, 'best')", "p_value", FOLLOWED,
        "R `maxstat`, both bounds of our p", partial(in_r, "maxstat"), 100, 500),
    Job("`split := 'best'`", "FROM survival_scan({}, 'best')", "chi2", FOLLOWED,
        "R `maxstat`, one bound", partial(in_r, "maxstat_once"), None, 500),
    Job("`cox_scan`", "FROM cox_scan({})", "beta", FOLLOWED,
        "R `coxph.fit`", partial(in_r, "cox"), 10, 5000),
    Job("`cox_scan`, 3 covariates", f"FROM cox_scan({{}}, {COVARIATES})", "beta", ADJUSTED,
        "R `coxph.fit`", partial(in_r, "cox"), 5, 5000, ("BRCA",)),
    Job("Moderated t", _T, "moderated_t", COMPARED, "limma", partial(in_r, "limma"), 6),
    Job("SAM, 100 permutations", _SAM, "t", COMPARED,
        "samr", partial(in_r, "samr"), 20, 2000),
    Job("`comi_scores`", "FROM comi_scores({})", "comi", COMPARED, "NumPy", numpy_comi, 5),
    Job("`bimodality`, one scale", "FROM bimodality({}, 'none', smooth := false)",
        "peaks", TUMORS, "R `density` and `Mclust`", partial(in_r, "bimodality"), 8, 5000),
]
# fmt: on


def rows(study, scratch):
    con, one_thread = connect(study), connect(study, threads=1)
    for cohort in ("BRCA", "GBM"):
        vectors = con.sql(
            'SELECT gene, "values" FROM gene_vectors WHERE cohort = ? ORDER BY gene',
            params=[cohort],
        ).pl()["values"]
        matrix = vectors.explode().to_numpy().reshape(len(vectors), -1)
        for job in (job for job in JOBS if cohort in job.cohorts):
            yield _row(job, cohort, matrix, con, one_thread, scratch)


def _row(job, cohort, matrix, con, one_thread, scratch):
    sql = re.sub(r"\)$", ", universe := 'all')", job.sql.format(f"'{cohort}'"))
    ours = con.sql(sql).pl().sort("gene")[job.column].cast(float).to_numpy()
    tested = np.flatnonzero(~np.isnan(ours))
    timed_on = tested[np.linspace(0, len(tested) - 1, job.genes or len(tested)).astype(int)]
    samples = con.sql(job.samples, params={"cohort": cohort}).pl()
    x = matrix[timed_on].take(samples["position"].to_numpy() - 1, axis=1).astype(np.float64)
    if "bimodality" not in sql:  # The peers add 1 before they take a logarithm.
        x /= con.execute("SELECT pseudocount FROM cohorts WHERE cohort = ?", [cohort]).fetchall()[
            0
        ][0]

    elapsed, answers = job.peer(x, samples.drop("position"), scratch)
    theirs = elapsed * len(tested) / len(timed_on)
    both, alone = seconds(query(con, sql), query(one_thread, sql))
    agreeing = np.isclose(ours[timed_on], answers, rtol=1e-4, atol=1e-4).mean()
    cells = {
        "Cohort": cohort,
        "Job": job.title,
        "Peer": job.peer_name + (f", on {job.genes:,} genes" if job.genes else ""),
        "Genes": f"{len(tested):,}",
        "Agree": f"{agreeing:.1%}",
        "Ours (s)": f"{both:.2f}",
        "Peer (s)": f"{theirs:.2f}",
        "Speed-up": f"{theirs / both:.1f}",
        "One thread": f"{theirs / alone:.1f}",
        "Target": f"{job.target or ''}",
    }
    return Row(cells, agreeing >= 0.995 and theirs / both >= (job.target or 0))
