"""The manual's own new analysis, added to a copy of the project as the manual says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_one_module_reaches_the_clients_the_reference_and_the_generic_tests(study, tmp_path):
    for name in ("comi_sql", "udfs", "sql", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    manual = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    module = re.search("`udfs/raised.py`.*?```py\n(.*?)```", manual, re.S)[1]
    (tmp_path / "udfs/raised.py").write_text(module)
    shutil.copy(ROOT / "tests/calls.py", tmp_path)
    test = re.search("`tests/test_raised.py`.*?```py\n(.*?)```", manual, re.S)[1]
    (tmp_path / "test_raised.py").write_text(test)
    shutil.copy(ROOT / "tests/helpers.py", tmp_path)

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    script = f"""import comi_sql, test_raised
test_raised.test_the_share_is_of_tumors_above_the_normals(comi_sql.connect({str(study)!r}))"""
    tested = python("-c", script)
    assert tested.returncode == 0, tested.stderr

    plot = ("-m", "comi_sql", "plot", study, "raised-scan", "--cohort", "B", "--output", "it.svg")
    assert "fold" in python(*plot).stderr
    assert python(*plot, "--set", "fold=1.5").returncode == 0
    assert "Share of tumors in which" in (tmp_path / "it.svg").read_text()

    script = """import runpy
from calls import call
from comi_sql.clients.explore.forms import analyses
from comi_sql.clients.serve.guard import macro_parameters
assert "raised_scan" in macro_parameters().keys() & analyses().keys()
print(call("raised_scan"), runpy.run_path("docs/make_reference.py")["page"]())"""
    printed = python("-c", script)
    for text in ("fold := 2)", "### raised_scan", "| `fold` | The fold", "| `share` | The share"):
        assert text in printed.stdout, printed.stderr
