"""Timing, and the tables of ratios."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

import duckdb
import pyarrow as pa

import comi_sql
from comi_sql.engine.connection import study_of

# Linux counts a parent's memory in its child's peak, so a small process stands between them.
_MEASURE = """
import resource, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_DATA, (4_000_000_000,) * 2)
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
print(time.perf_counter() - start, peak)
"""
# What a cohort learns once, whatever is asked of it.
_OF_COHORT = {"survey", "common alterations"}


def connect(study, threads=None):
    con = comi_sql.connect(study)
    con.execute("SET enable_progress_bar = false")
    if threads:
        con.execute(f"SET threads = {threads}")
    return con


def seconds(*jobs, rounds=5):
    """Each job's median time, warm. The jobs take turns, so that a slow spell hits them all."""
    times = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, own in zip(jobs, times, strict=True):
            own.append(timed(job)[0])
    return [statistics.median(own[1:]) for own in times]


def timed(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def query(con, sql):
    """A job that computes every column of every row."""
    return lambda: con.sql(sql).to_arrow_table()


def forget(con):
    """Drop what earlier queries learnt from the genes, so that the next is a new question."""
    study = study_of(con)
    study.request.cache_clear()
    for cohort in study.snapshot.cohorts:
        for assay in map(study.cohort(cohort).assay, study.snapshot.assays(cohort)):
            for key in set(assay._passes) - _OF_COHORT:
                del assay._passes[key]
            assay.values._cached_rows.clear()


def afresh(con, sql):
    return lambda: forget(con) or query(con, sql)()


def python(*arguments, **environment):
    """Run Python in a process capped at 4 GB. Returns the seconds, and its peak memory in GB."""
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    # Some machines turn off Python's cache of bytecode, which users have.
    environment |= {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return tuple(map(float, done.stdout.split()))


def comi_sql_command(*arguments, **environment):
    return python("-m", "comi_sql", *arguments, **environment)


def bare_scan(con, cohort, packed=True):
    """A job that passes the cohort's values from Parquet through a UDF that does nothing."""
    table, column, kind = (
        ("_comi_stored_values", "packed", "BLOB")
        if packed
        else ("gene_vectors", "values", "FLOAT[]")
    )
    name = f"no_op_{column}"
    if not con.execute("FROM duckdb_functions() WHERE function_name = ?", [name]).fetchall():
        con.create_function(
            name,
            lambda values: pa.nulls(len(values), pa.int32()),
            [duckdb.sqltype(kind)],
            duckdb.sqltype("INTEGER"),
            type="arrow",
            null_handling="special",
        )
    return query(con, f"""SELECT gene, {name}("{column}") FROM {table} WHERE cohort = '{cohort}'""")


@dataclass
class Row:
    """A line of a table: a dict of cells, and whether it reaches its target."""

    cells: dict[str, str]
    is_met: bool = True


def within(job, baseline, ours, theirs, most=None):
    """A row for a job that may take at most `most` times its baseline."""
    cells = {
        "Job": job,
        "Baseline": baseline,
        "Job (s)": f"{ours:.3g}",
        "Baseline (s)": f"{theirs:.3g}",
        "Ratio": f"{ours / theirs:.2f}",
        "At most": f"{most:.2g}" if most else "",
    }
    return Row(cells, not most or ours <= most * theirs)


def print_table(title, rows):
    """Print each row as it comes, in Markdown. Returns whether all reach their targets."""
    is_met = True
    for number, row in enumerate(rows):
        if number == 0:
            print(f"\n## {title}\n\n| {' | '.join(row.cells)} |\n|{'---|' * len(row.cells)}")
        print(f"| {' | '.join(row.cells.values())}{'' if row.is_met else ' MISSED'} |", flush=True)
        is_met &= row.is_met
    return is_met
