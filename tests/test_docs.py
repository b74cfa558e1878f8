"""The manual's examples run, its links lead somewhere, and its reference is current."""

import re
import runpy
from pathlib import Path

import duckdb
import pytest
from helpers import rows

import comi_sql

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ANSWERS = runpy.run_path(str(ROOT / "docs/make_answers.py"))


@pytest.mark.slow
@pytest.mark.parametrize("page", ANSWERS["PAGES"], ids=lambda page: page.name)
def test_a_pages_examples_run_and_give_the_answers_shown(page, demo_study, tmp_path):
    today = ANSWERS["answered"](page, demo_study, tmp_path)
    assert page.read_text(encoding="utf-8") == today, "Run make_answers.py"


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
            assert anchor in [
                re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings
            ]
