"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import duckdb
import pytest
from helpers import cli, rows

import comi_sql

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These set up another program, or are help's examples, and have tests of their own.
TESTED_ELSEWHERE = {"shell.md", "serve.md", "notebooks.md", "sql.md"}


def blocks(page):
    return re.findall(
        r"^```(sql|sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M
    )


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in TESTED_ELSEWHERE and blocks(page)],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run_in_order(page, demo, demo_study, tmp_path, monkeypatch):
    (tmp_path / "demo-study").symlink_to(demo_study)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "sql":
            assert all(rows(demo, each.query) for each in demo.extract_statements(code))
        else:
            for line in re.findall("^comi-sql (.*)", code.replace("\\\n", ""), re.M):
                done = cli(*shlex.split(line))
                assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["comi_paper.sql", "bimodality_paper.sql"])
def test_every_query_of_a_paper_has_an_answer(demo_study, name):
    con = comi_sql.connect(demo_study)
    statements = con.extract_statements((ROOT / "examples" / name).read_text())
    results = [(each.type, rows(con, each.query)) for each in statements]
    answers = [len(found) for kind, found in results if kind == duckdb.StatementType.SELECT]
    assert len(answers) >= 9
    assert min(answers) > 0


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "Run make_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
