"""Scans in the stock shell against the same scans from Python. Neither includes starting up."""

import subprocess
import sys

from harness import Row, seconds

import comi_sql
from comi_sql.sqltext import literal

SCANS = ("comi_scores", "survival_scan", "bimodality")


def rows(study, cohort) -> list[Row]:
    con = comi_sql.connect(study)
    con.execute("SET enable_progress_bar = false")
    command = [sys.executable, "-m", "comi_sql", "shell", study, "-no-init", "-bail", "-list"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as shell:
        return [_row(name, cohort, shell, con) for name in SCANS]


def _row(name, cohort, shell, con):
    # Both compute every column into a table, so that neither is timed printing or converting.
    sql = f"CREATE OR REPLACE TEMP TABLE timed AS FROM {name}({literal(cohort)});"

    def in_shell():
        print(sql, ".print done", sep="\n", file=shell.stdin, flush=True)
        if shell.stdout.readline() != "done\n":
            raise RuntimeError(f"The shell did not finish {name}.")

    times = seconds(in_shell, lambda: con.execute(sql))
    return Row(f"{name} in the shell", "from Python", *times, target=1.3, within=True)
