"""Each analysis beside the tools that people use for it, on the same genes.

Both sides get the cohort's expressed genes, since our scans would skip the others. A peer is warm,
has its values in memory in the form that it likes best, and takes turns with us. We start from
Parquet. A slow peer is timed on evenly spaced genes, and scaled up.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import survival
from harness import Row, afresh, connect, seconds
from lifelines.statistics import logrank_test

COVARIATES = ["age", "sex", "radiation_therapy"]

_SAMPLES = "FROM samples AS s WHERE cohort = $cohort AND state IN ('tumor', 'normal')"
COMPARED = f"SELECT position, (state = 'tumor')::INTEGER AS is_tumor {_SAMPLES}"
TUMORS = f"{COMPARED} AND state = 'tumor'"
_FOLLOWED = """FROM samples JOIN survival USING (cohort, patient)
    JOIN patients USING (cohort, patient)
    WHERE cohort = $cohort AND state = 'tumor' AND endpoint = 'OS'"""
FOLLOWED = f"SELECT position, months, event {_FOLLOWED} ORDER BY months"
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

    return job


def rust_logrank(x, samples, scratch):
    time, event = samples["months"].to_numpy(), samples["event"].to_numpy().astype(np.int32)
    middle = (len(time) - 1) // 2

    def job():
        groups = (x > np.partition(x, middle, axis=1)[:, [middle]]).astype(np.int32)
        return [survival.validation.logrank_test(time, event, own).statistic for own in groups]

    return job


def lifelines_logrank(x, samples, scratch):
    time, event = samples["months"].to_numpy(), samples["event"].to_numpy()
    halves = x > np.median(x, axis=1, keepdims=True)
    return lambda: [
        logrank_test(time[h], time[~h], event[h], event[~h]).test_statistic for h in halves
    ]


class InR:
    """A job of peers.R, in a process that stays warm."""

    def __init__(self, name, x, samples, scratch):
        x.tofile(scratch / "values")
        samples.write_csv(scratch / "samples.csv")
        command = ["Rscript", Path(__file__).with_name("peers.R"), name, scratch]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._answers = scratch / "answers"

    def __call__(self):
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()
        if self._process.stdout.readline() != b"done\n":
            raise RuntimeError("R did not finish.")
        return np.fromfile(self._answers)

    def __del__(self):
        self._process.communicate()


@dataclass
class Job:
    title: str
    sql: str
    column: str
    samples: str
    peer_name: str
    peer: Callable
    targets: tuple[float | None, float | None]  # For BRCA, and for GBM.
    genes: int | None = None
    cohorts: tuple[str, ...] = ("BRCA", "GBM")


_SPLIT = "`survival_scan`", "FROM survival_scan({})", "chi2", FOLLOWED
_T = "FROM differential_expression({}, test := 'limma')"
_SAM = """SELECT gene, t, sam_d, sam_q_value
    FROM differential_expression({}, permutations := 100, test := 'limma')"""
# fmt: off
JOBS = [
    Job(*_SPLIT, "PyPI `survival` (Rust)", rust_logrank, (20, 8)),
    Job(*_SPLIT, "R `survdiff`", partial(InR, "survdiff"), (None, None), 300),
    Job(*_SPLIT, "lifelines", lifelines_logrank, (None, None), 50),
    Job("`split := 'best'`", "FROM survival_scan({}, 'best')", "p_value", FOLLOWED,
        "R `maxstat`", partial(InR, "maxstat"), (100, 100), 250),
    Job("`cox_scan`", "FROM cox_scan({})", "beta", FOLLOWED,
        "R `coxph.fit`", partial(InR, "cox"), (25, 10), 3000),
    Job("`cox_scan`, 3 covariates", f"FROM cox_scan({{}}, {COVARIATES})", "beta", ADJUSTED,
        "R `coxph.fit`", partial(InR, "cox"), (5, None), 3000, ("BRCA",)),
    Job("Moderated t", _T, "moderated_t", COMPARED, "limma", partial(InR, "limma"), (6, 6)),
    Job("SAM, 100 permutations", _SAM, "t", COMPARED, "samr", partial(InR, "samr"), (20, 20), 1000),
    Job("`comi_scores`", "FROM comi_scores({})", "comi", COMPARED, "NumPy", numpy_comi, (8, 2)),
    Job("`bimodality`, one scale", "FROM bimodality({}, 'none', smooth := false)",
        "peaks", TUMORS, "R `density` alone", partial(InR, "density"), (40, 8), 2000),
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
    sql = job.sql.format(repr(cohort))
    ours = con.sql(sql).pl().sort("gene")[job.column].cast(float).to_numpy()
    tested = np.flatnonzero(~np.isnan(ours))
    timed_on = tested[np.linspace(0, len(tested) - 1, job.genes or len(tested)).astype(int)]
    samples = con.sql(job.samples, params={"cohort": cohort}).pl()
    x = matrix[timed_on].take(samples["position"].to_numpy() - 1, axis=1).astype(np.float64)
    if "bimodality" not in sql:  # The peers add 1 before they take a logarithm.
        x /= con.execute("SELECT pseudocount FROM cohorts WHERE cohort = ?", [cohort]).fetchall()[
            0
        ][0]

    peer, target = job.peer(x, samples.drop("position"), scratch), job.targets[cohort == "GBM"]
    both, alone, elapsed = seconds(afresh(con, sql), afresh(one_thread, sql), peer)
    theirs, answers = elapsed * len(tested) / len(timed_on), peer()
    agreeing = np.isclose(ours[timed_on], answers, rtol=1e-4, atol=1e-4).mean()
    cells = {
        "Cohort": cohort,
        "Job": job.title,
        "Peer": job.peer_name + (f", on {job.genes:,} genes" if job.genes else ""),
        "Genes": f"{len(tested):,}",
        "Agree": f"{agreeing:.1%}",
        "Ours (s)": f"{both:.3f}",
        "Peer (s)": f"{theirs:.2f}",
        "Speed-up": f"{theirs / both:.1f}",
        "One thread": f"{theirs / alone:.1f}",
        "Target": f"{target or ''}",
    }
    return Row(cells, agreeing >= 0.995 and theirs / both >= (target or 0))
