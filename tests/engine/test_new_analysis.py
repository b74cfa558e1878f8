"""The manual's own new analysis, added to a copy of the project as the manual says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import log2_matrix

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_one_module_and_one_file_reach_the_clients_and_the_reference(study, con, tmp_path):
    for name in ("comi_sql", "udfs", "sql", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    manual = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    for path in ("udfs/spread.py", "sql/spread.sql"):
        (tmp_path / path).write_text(re.search(f"`{path}`.*?```\\w+\n(.*?)```", manual, re.S)[1])

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    query = "FROM spread_scan('B', 0.5, universe := 'all') ORDER BY gene"
    found = pl.read_csv(python("-m", "comi_sql", "sql", study, query, "--format", "csv").encode())
    _, samples, logs = log2_matrix(con, "B")
    normal, tumor = (
        logs[:, samples["state"] == s].var(axis=1, ddof=1) + 0.5 for s in ("normal", "tumor")
    )
    assert found["variance_ratio"].to_list() == pytest.approx(np.array(tumor / normal), rel=1e-5)

    script = """import runpy
from comi_sql.clients.results.compute import views
from comi_sql.clients.serve.guard import public
assert "spread_scan" in public("view") & public("table macro") & {view.name for view in views()}
print(runpy.run_path("docs/make_reference.py")["page"]())"""
    reference = python("-c", script)
    for text in (
        "### spread_scan",
        "| `least_variance` | What is added",
        "| `variance_ratio` | The",
    ):
        assert text in reference
