"""One scan and one gene of LIHC, through each interface that users call."""

import itertools
import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psycopg
import requests
from harness import Row, comi_sql_command, connect, query, seconds
from pages import explorer
from release import GENES

_SCAN = "FROM cox_scan('LIHC', horizon := {horizon})"
_ONE = "FROM kaplan_meier('LIHC', '{gene}')"


@contextmanager
def shell(study):
    command = [sys.executable, "-m", "comi_sql", "shell", study, "-no-init", "-bail", "-csv"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:

        def ask(sql):
            print(f"{sql};", ".print done", sep="\n", file=process.stdin, flush=True)
            if "done\n" not in process.stdout:
                raise RuntimeError(f"The shell did not finish {sql}.")

        yield ask


@contextmanager
def _served(study):
    command = [sys.executable, "-m", "comi_sql", "serve", study, "--port", "0"]
    options = {"env": os.environ | {"COMI_SQL_PASSWORD": "timed"}, "text": True}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as server:
        try:
            port = re.search(r", port (\d+)", server.stderr.readline())[1]
            login = {"host": "127.0.0.1", "port": port, "user": "comi", "password": "timed"}
            with psycopg.connect(**login, autocommit=True) as con:
                yield lambda sql: con.execute(sql).fetchall()
        finally:
            server.terminate()


def rows(study):
    """Every round has a horizon or a gene of its own, so that no cache answers it."""
    con, session = connect(study), requests.Session()
    session.trust_env = False
    with ExitStack() as stack:
        in_shell, served = map(stack.enter_context, (shell(study), _served(study)))
        address, _ = stack.enter_context(explorer(study))

        def explored(name, **asked):
            form = {"name": name, "cohort_name": "LIHC"} | asked
            page = session.get(f"{address}result", params=form)
            if "<table" not in page.text:
                raise RuntimeError(f"The explorer did not answer {form}: {page.text[:300]}")

        clients = {
            "Python": lambda sql: query(con, sql)(),
            "`comi-sql sql`, a new process": lambda sql: comi_sql_command(
                "sql", study, sql, "--format", "csv"
            ),
            "The shell": in_shell,
            "`serve`, to psycopg": served,
        }
        jobs = {
            name: (
                lambda horizon, ask=ask: ask(_SCAN.format(horizon=horizon)),
                lambda gene, ask=ask: ask(_ONE.format(gene=gene)),
            )
            for name, ask in clients.items()
        }
        jobs["The explorer, with its figure"] = (
            lambda horizon: explored("cox_scan", horizon=horizon),
            lambda gene: explored("kaplan_meier", gene_name=gene),
        )
        scans = seconds(*(_in_turn(scan, itertools.count(60)) for scan, _ in jobs.values()))
        genes = seconds(*(_in_turn(one, iter(GENES.split())) for _, one in jobs.values()))
    for name, scan, one in zip(jobs, scans, genes, strict=True):
        yield Row(
            {"Through": name, "`cox_scan` (s)": f"{scan:.2f}", "`kaplan_meier` (s)": f"{one:.3f}"}
        )


def _in_turn(job, arguments):
    return lambda: job(next(arguments))
