"""`comi-sql gene`: its page, and the files beside it."""

import re

import openpyxl
import pytest
from helpers import cli, rows, value
from pages import Page, check_figures, check_tables, columns, findings, fits
from playwright.sync_api import expect

import comi_sql
from comi_sql.figures.words import decimal, probability

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("gene")
    options = (
        "--cohort",
        "A",
        "--cohort",
        "B",
        "--set",
        "adjust_for=age",
        "--set",
        "only=stage=I,II,III",
    )
    done = cli("gene", study, "switch1", "--out", out, *options)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def page(folder):
    return Page.of(folder / "SWITCH1.html")


def test_it_opens_with_what_holds_and_what_does_not(page, con):
    subset = "ARRAY(SELECT patient FROM patients WHERE stage <> 'IV')"
    query = f"SELECT hazard_ratio, p_value FROM cox_scan('A', ['age'], subset := {subset})"
    ((ratio, p),) = rows(con, f"{query} WHERE gene = 'SWITCH1'")
    found, _ = page.card("A")
    numbers = f"hazard ratio {decimal(ratio)} per doubling, p = {probability(p)}"
    assert (
        "Survives correction",
        f"High SWITCH1 RNA goes with worse overall survival ({numbers}).",
    ) in found
    texts = " ".join(text for _, text in found)
    for words in ("does not clearly differ by stage", "follow its own mutation", "is mutant in"):
        assert words in texts


def test_the_pooled_verdict_is_replicated_only_for_a_planted_gene(study, tmp_path):
    for gene, wanted in (
        ("RISK01", ["Survives correction", "Replicated"]),
        ("UP01", ["Not found"]),
    ):
        page = Page.of(comi_sql.gene_report(study, gene, tmp_path, cohorts=["A", "B"]))
        found, _ = page.card("Across cohorts")
        assert [badge for badge, _ in found] == wanted
        assert found[0][1].startswith("Pooled over A and B,")


def test_every_table_and_figure_has_its_sql(page, con):
    assert check_tables(page.root, con) >= 20
    assert check_figures(page.root, con) >= 30


def test_the_figures_the_workbook_and_the_methods_are_beside_it(page, folder):
    names = [figure.attributes["data-name"] for figure in page.root.all("figure")]
    assert len(set(names)) == len(names) >= 15
    for ending, start in (("svg", b"<?xml"), ("png", b"\x89PNG")):
        assert {path.stem for path in folder.glob(f"*.{ending}")} == set(names)
        assert all(path.read_bytes().startswith(start) for path in folder.glob(f"*.{ending}"))
    book, tables = openpyxl.load_workbook(folder / "SWITCH1.xlsx"), page.root.all("div", "table")
    for (sheet, name, _, sql), table in zip(list(book["Contents"].values)[1:], tables, strict=True):
        assert (name, sql) == (table.attributes["data-name"], table.all("pre")[0].text)
        assert next(book[sheet].values) == tuple(columns(table))
    text = (folder / "SWITCH1-methods.txt").read_text("utf-8")
    assert text.startswith(page.root.all("p", "methods")[0].text)
    assert re.search(r"(?m)^1\. .* doi:10\.", text)


def test_noise_is_reported_as_nothing_and_a_new_page_replaces_the_old(study, con, tmp_path):
    gene = value(
        con,
        """SELECT min(gene) FROM cox_scan('A') AS c JOIN differential_expression('A') AS d
        USING (gene) JOIN group_scan('A', 'stage') AS g USING (gene)
        WHERE gene LIKE 'GENE%' AND least(c.p_value, d.p_value, g.p_value) > 0.3""",
    )
    (tmp_path / "mine.svg").write_text("mine")
    comi_sql.gene_report(study, gene, tmp_path, cohorts=["A"], adjust_for=["age"])
    assert list(tmp_path.glob("*forest_model*"))
    page = Page.of(comi_sql.gene_report(study, gene, tmp_path, cohorts=["A"]))
    assert not list(tmp_path.glob("*forest_model*"))
    assert (tmp_path / "mine.svg").read_text() == "mine"
    assert {badge for badge, _ in page.card("A")[0]} <= {"Not found", "Described"}


def test_cohorts_that_lack_the_gene_or_the_data_say_so(study, tmp_path):
    page = Page.of(comi_sql.gene_report(study, "GENE800", tmp_path, cohorts=["A", "B"]))
    assert page.card("B")[0] == [("Not analysed", "GENE800 is not measured here.")]
    page = Page.of(
        comi_sql.gene_report(
            study, "UP01", tmp_path, cohorts=["NO_NORMALS", "NO_SURVIVAL", "SMALL"]
        )
    )
    assert "no normal samples" in page.card("NO_NORMALS")[0][0][1]
    assert "no follow-up" in page.card("NO_SURVIVAL")[0][1][1]
    assert "rests on only" in page.card("SMALL")[1]


def test_a_wrong_gene_writes_nothing(study, tmp_path):
    done = cli("gene", study, "UP1", "--out", tmp_path / "out")
    assert "There is no gene 'UP1'. The nearest are: " in done.stderr
    assert not (tmp_path / "out").exists()


def test_it_fits_the_screen(tab, page):
    tab.goto(page.path.as_uri())
    expect(tab.locator(".table:visible tbody tr").first).to_be_visible()
    assert fits(tab)


def test_a_real_gene_with_its_immune_cells(genomics, real_study, tmp_path):
    page = Page.of(comi_sql.gene_report(real_study, "PD-L1", tmp_path, cohorts=["GBM"]))
    panel = page.panel("GBM", "Immune and stromal cells")
    assert check_tables(panel, genomics) == 1
    assert len(columns(panel.all("div", "table")[0])["cell_type"]) == 10
    assert findings(panel)[0][1].startswith("CD274 correlates most with")


def test_a_gene_is_not_set_against_itself(study, real_study, tmp_path):
    page = Page.of(comi_sql.gene_report(study, "UP01", tmp_path, cohorts=["B"], group_by="UP01"))
    assert findings(page.panel("B", "Difference"))[0][0] == "Not analysed"
    page = Page.of(comi_sql.gene_report(real_study, "CD8B", tmp_path, cohorts=["GBM"]))
    (table,) = page.panel("GBM", "Immune and stromal cells").all("div", "table")
    assert len(types := columns(table)["cell_type"]) == 9
    assert "CD8 T cells" not in types


def test_a_barely_expressed_gene_gets_no_verdict(study, con, tmp_path):
    gene = value(con, "SELECT arg_min(gene, mean) FROM genes WHERE cohort = 'B' AND mean > 0")
    page = Page.of(comi_sql.gene_report(study, gene, tmp_path, cohorts=["B"]))
    for title in ("Difference", "Survival", "Genes that go with it", "Pathways"):
        assert "barely expressed" in page.panel("B", title).text


def test_the_page_and_its_methods_say_who_was_analysed_and_how(page, con):
    kept = value(con, "SELECT count(*) FROM patients WHERE cohort = 'A' AND stage <> 'IV'")
    methods = page.root.all("p", "methods")[0].text
    assert f"A {kept} of 200 tumors" in page.root.all("h2")[0].text
    assert f"only patients with stage=I,II,III: {kept} of 200 tumors" in methods
    assert "log-rank" not in methods
    assert "Pearson's correlation, adjusted for age" in methods
