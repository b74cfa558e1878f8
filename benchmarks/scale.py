"""Simulated studies of TCGA's size and beyond: memory, growth of time, and start-up."""

import shutil

import numpy as np
import polars as pl
from harness import Row, comi_sql_command, connect, query, seconds

import comi_sql
from comi_sql.simulate import simulate_cohort

SCANS = ("comi_scores", "survival_scan", "cox_scan", "bimodality")


def rows(scratch):
    yield from _tcga(scratch)
    yield from _growth(scratch)
    yield from _few_genes(scratch)


def _write(folder, samples, genes, seed):
    """A cohort's files, and the arguments that import them. It is simulated in parts, to fit."""
    parts = []
    for part, start in enumerate(range(0, samples, 2000)):
        size = min(2000, samples - start)
        cohort = simulate_cohort(size - size // 12, size // 12, 100 * seed + part, genes)
        counts = cohort.expression.drop("gene", "chromosome").cast(pl.Int32)
        parts.append((counts, cohort.samples, cohort.clinical))
    counts, tables, clinical = zip(*parts, strict=True)
    matrix = pl.concat([cohort.expression.select("gene", "chromosome"), *counts], how="horizontal")
    matrix.write_csv(folder / "expression.tsv", separator="\t")
    pl.concat(tables).write_csv(folder / "samples.csv")
    pl.concat(clinical).write_csv(folder / "clinical.csv")
    return (
        *("--expression", folder / "expression.tsv", "--unit", "counts"),
        *("--samples", folder / "samples.csv", "--clinical", folder / "clinical.csv"),
    )


def _fits(job, elapsed, gigabytes, most):
    cells = {
        "Job": job,
        "Measured": f"{elapsed:.0f} s, {gigabytes:.2f} GB",
        "At most": f"{most} GB",
    }
    return Row(cells, gigabytes <= most)


def _grows(job, small, large, most):
    measured = f"{small:.2f} s to {large:.2f} s: {large / small:.1f} times"
    return Row({"Job": job, "Measured": measured, "At most": f"{most:.1f}"}, large <= most * small)


def _takes(job, elapsed):
    return Row({"Job": job, "Measured": f"{elapsed:.2f} s", "At most": ""})


def _tcga(scratch):
    """33 cohorts of 45 to 1,220 samples, 11,000 in all, and 60,000 genes."""
    study, sizes = scratch / "tcga", np.geomspace(45, 1220, 33)
    sizes[1:-1] *= (11_000 - sizes[0] - sizes[-1]) / sizes[1:-1].sum()
    imports = []
    for number, size in enumerate(sizes.round().astype(int)[::-1].tolist()):
        files = _write(scratch, size, 60_000, number)
        imports.append(comi_sql_command("import", study, "--cohort", f"C{number:02}", *files))
        if number == 0:
            alone = shutil.copytree(study, scratch / "first")
    times, peaks = zip(*imports, strict=True)
    yield _fits("Import 33 cohorts, 11,000 samples, 60,000 genes", sum(times), max(peaks), 4)

    one, many = connect(alone), connect(study)
    for sql in (
        "FROM comi_scores('C00')",
        "FROM cox_scan WHERE cohort = 'C00'",
        "FROM kaplan_meier('C00', 'RISK01')",
        "FROM expression WHERE cohort = 'C00' AND gene = 'RISK01'",
    ):
        times = seconds(query(one, sql), query(many, sql), rounds=9)
        yield _grows(f"`{sql}`, from 1 cohort to 33", *times, 1.3)
    yield _takes(
        "`gene_summary` on 33 cohorts", *seconds(query(many, "FROM gene_summary('RISK01')"))
    )
    yield from _start_up(study, scratch)
    yield _fits("`run` on them", *comi_sql_command("run", study, "--out", scratch / "out"), 4)
    for folder in (study, alone, scratch / "out"):
        shutil.rmtree(folder)


def _start_up(study, scratch):
    curve = "FROM kaplan_meier('C00', 'RISK01')"
    jobs = {
        "`comi-sql --help`": ["--help"],
        "`comi-sql sql`, a data view": ["sql", study, "FROM cohorts"],
        "`comi-sql sql`, one gene's curves": ["sql", study, curve],
    }
    yield _takes("`connect()`, once imported", *seconds(lambda: comi_sql.connect(study)))
    for job, arguments in jobs.items():
        yield _takes(job, np.median([comi_sql_command(*arguments)[0] for _ in range(5)]))
    empty = {"NUMBA_CACHE_DIR": str(scratch / "no kernels yet")}
    yield _takes("The same, compiling first", comi_sql_command("sql", study, curve, **empty)[0])


def _growth(scratch):
    study, imports = scratch / "large", {}
    shapes = {"BASE": (2000, 20_000), "GENES": (2000, 80_000), "SAMPLES": (20_000, 20_000)}
    for seed, (name, shape) in enumerate(shapes.items()):
        files = _write(scratch, *shape, seed)
        imports[name] = comi_sql_command("import", study, "--cohort", name, *files)
    yield _fits("Import 20,000 samples by 20,000 genes", *imports["SAMPLES"], 2)

    con = connect(study)
    times = {"Import": [elapsed for elapsed, _ in imports.values()]} | {
        f"`{scan}`": seconds(*(query(con, f"FROM {scan}('{name}')") for name in shapes), rounds=3)
        for scan in SCANS
    }
    for job, (base, genes, samples) in times.items():
        # A tenth is allowed for noise.
        yield _grows(f"{job}, 4 times the genes", base, genes, 4 * 1.1)
        yield _grows(f"{job}, 10 times the samples", base, samples, 10 * np.log(2e4) / np.log(2e3))
    for name in ("BASE", "GENES"):
        comi_sql.remove_cohort(study, name)
    yield _fits(
        "`run` on 20,000 samples", *comi_sql_command("run", study, "--out", scratch / "o"), 4
    )


def _few_genes(scratch):
    """Where samples far outnumber genes, a join could pair every sample with every other."""
    study = scratch / "tall"
    tall = simulate_cohort(18334, 1666, 1, 300)
    tables = {"samples": tall.samples, "clinical": tall.clinical}
    comi_sql.import_cohort(study, "T", tall.expression, unit="counts", **tables)
    for call in ("density('T', 'UP01')", "cox_model('T', 'UP01')", "signature_values('T')"):
        output = "--output", scratch / "rows.parquet"
        yield _fits(
            f"`{call}`, 20,000 samples", *comi_sql_command("sql", study, f"FROM {call}", *output), 1
        )
    job = "`run` on 20,000 samples by 300 genes"
    yield _fits(job, *comi_sql_command("run", study, "--out", scratch / "tall results"), 4)
