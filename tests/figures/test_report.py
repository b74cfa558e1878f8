import base64
import csv
import re
import shlex
import shutil
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import column, matrix_frame, rows, value
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

import comi_sql
from comi_sql import ComiError
from comi_sql.clients.cli import app
from comi_sql.figures.plots.words import probability
from comi_sql.report import write_report
from comi_sql.simulate import simulate_cohort, write_gene_sets

SCRIPT = "<script>alert(1)</script>"
NAMES = {"SWITCH1": "$x$", "SWITCH2": SCRIPT, "UP01": "=1+1", "UP02": "-a\"b',c"}
COHORT = "</title><b>'C'"


@dataclass
class Node:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def all(self, tag, kind=None):
        found = []
        for child in self.children:
            if isinstance(child, Node):
                is_wanted = child.tag == tag and kind in (None, child.attributes.get("class"))
                found += [child] * is_wanted + child.all(tag, kind)
        return found


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.root = path, Node("", {})
        self.open = [self.root]
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        node = Node(tag, dict(attrs))
        self.open[-1].children.append(node)
        self.open += [node] * (tag not in ("meta", "link", "img", "input"))

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)

    def findings(self, cohort):
        cards = self.root.all("details", "card")
        (card,) = (own for own in cards if own.all("h3")[0].children[0].strip() == cohort)
        return {a.text: b.text for a, b in zip(card.all("dt"), card.all("dd"), strict=True)}


def figure_texts(figure):
    svg = base64.b64decode(figure.all("img")[0].attributes["src"].split(",")[1])
    return [item.text for item in ElementTree.fromstring(svg).findall(".//{*}text")]


def report(con, folder):
    write_report(con, folder / "report.html", notice="<i>Simulated</i>")
    return Page(folder / "report.html")


@pytest.fixture(scope="module")
def odd_study(tmp_path_factory):
    """One whole cohort, in which names look like code."""
    folder, simulated = tmp_path_factory.mktemp("odd"), simulate_cohort(200, 30, 1, 800)
    clinical = simulated.clinical.with_columns(pl.col("stage").replace({"I": "<img src=x>"}))
    comi_sql.import_cohort(
        folder / "study",
        COHORT,
        simulated.expression.with_columns(pl.col("gene").replace(NAMES)),
        unit="counts",
        samples=simulated.samples,
        clinical=clinical.rename({"sex": "<u>"}).slice(3),
    )
    gene_sets, systems = write_gene_sets(folder, 800)
    comi_sql.annotate(folder / "study", gene_sets, hierarchy=[systems])
    return folder / "study"


@pytest.fixture(scope="module")
def odd(odd_study):
    return comi_sql.connect(odd_study)


@pytest.fixture(scope="module")
def page(odd, odd_study):
    return report(odd, odd_study.parent)


@pytest.fixture(scope="module")
def many(con, tmp_path_factory):
    return report(con, tmp_path_factory.mktemp("many"))


def test_the_findings_count_what_the_sql_counts(page, odd):
    found = page.findings(COHORT)
    for topic, view in (
        ("Survival by expression", "cox_scan"),
        ("Survival by median split", "survival_scan"),
        ("Survival by mode", "bimodal_survival"),
    ):
        ((significant, tested, best),) = rows(
            odd,
            "SELECT count(DISTINCT gene) FILTER (q_value < 0.05), count(DISTINCT gene),"
            f" arg_min(gene, (p_value, gene)) FROM {view} WHERE p_value IS NOT NULL",
        )
        assert found[topic].startswith(f"{significant} of {tested} genes are prognostic")
        assert f"5%: {best}" in found[topic]
    passing = value(odd, "SELECT count(*) FROM comi_scores WHERE comi >= 0.6")
    different = value(odd, "SELECT count(*) FROM differential_expression WHERE q_value < 0.05")
    assert f"reached by {passing} genes" in found["Tumor against normal"]
    assert f"a difference in {different} of" in found["Tumor against normal"]
    bimodal = value(odd, "SELECT count(DISTINCT gene) FROM bimodal_genes")
    assert found["Bimodal genes"].startswith(f"{bimodal} genes are bimodal")
    assert found["Bimodal genes"].endswith("the modes follow a known column: <u> (6).")


def test_the_sql_under_each_table_gives_that_table(page, odd):
    tables = page.root.all("div", "table")
    assert len(tables) >= 12
    for table in tables:
        sql = table.all("pre")[0].text
        result = odd.sql(sql)
        assert [header.text for header in table.all("th")] == result.columns
        for row, expected in zip(table.all("tr")[1:], result.fetchall(), strict=True):
            for cell, own in zip(row.all("td"), expected, strict=True):
                whole = cell.attributes.get("title", cell.text)
                if isinstance(own, float):
                    assert float(whole) == pytest.approx(own, rel=1e-12)
                    assert float(as_number(cell.text)) == pytest.approx(own, rel=0.05, abs=0.005)
                elif isinstance(own, list):
                    assert whole == "; ".join("n/a" if x is None else str(x) for x in own)
                else:
                    assert whole.lower() == ("" if own is None else str(own).lower())
        if "LIMIT" in sql:
            total = value(odd, f"SELECT count(*) FROM ({sql.split('LIMIT')[0]})")
            assert table.all("span")[0].text == f"The first 300 of {total:,} rows"


def test_the_sql_also_works_in_a_runs_database(page, odd_study, tmp_path):
    comi_sql.run(odd_study, tmp_path, top=1)
    with duckdb.connect(tmp_path / "results.duckdb", read_only=True) as results:
        for table in page.root.all("div", "table"):
            shown = [row.all("td")[0].text for row in table.all("tr")[1:]]
            assert [str(row[0]) for row in rows(results, table.all("pre")[0].text)] == shown


def as_number(text):
    plain = text.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", ",<"))
    return plain.replace(" × 10", "e").replace("10-", "1e-")


def test_a_figures_p_and_q_are_the_scans(page, odd):
    shown = [" ".join(figure_texts(figure)) for figure in page.root.all("figure")]
    for view in ("survival_scan", "bimodal_survival"):
        ((p, q, tests),) = rows(
            odd,
            f"SELECT p_value, q_value, count(p_value) OVER () FROM {view} ORDER BY p_value LIMIT 1",
        )
        expected = f"Log-rank p = {probability(p)}, q = {probability(q)} ({tests} tests)"
        assert any(expected in text for text in shown)


def test_the_command_under_a_figure_draws_that_figure(page, odd, tmp_path):
    kinds = {}
    for figure in page.root.all("figure"):
        words = shlex.split(figure.all("pre")[0].text)
        kinds.setdefault((words[3], "split=mode" in words), (words, figure))
    assert len(kinds) == 11
    for words, figure in kinds.values():
        with mock.patch("comi_sql.figures.plots.command.connect", return_value=odd):
            done = CliRunner().invoke(app, [*words[1:-1], str(tmp_path / "figure.svg")])
        assert done.exit_code == 0, done.exception
        drawn = ElementTree.parse(tmp_path / "figure.svg").findall(".//{*}text")
        assert [item.text for item in drawn] == figure_texts(figure)


def test_names_stay_text(page):
    assert len(page.root.all("script")) == 1
    assert page.root.all("b") + page.root.all("u") == []
    assert page.root.all("title")[0].text == f"Biomarker report: {COHORT}"
    assert page.root.all("p", "notice")[0].text == "<i>Simulated</i>"
    assert set(NAMES.values()) <= {cell.text for cell in page.root.all("td")}
    drawn = {text for figure in page.root.all("figure") for text in figure_texts(figure)}
    assert {f"$x$ in {COHORT}", "<img src=x>"} <= drawn


def test_what_was_left_out_the_parameters_and_the_citations_are_there(page):
    (left_out,) = (t for t in page.root.all("div", "table") if "exclusions" in t.all("pre")[0].text)
    assert [cell.text for cell in left_out.all("td")][2:4] == ["not in the clinical data", "3"]
    methods = page.root.all("section")[-1].text
    for text in ("threshold_up := 0.1", "linkage := 'ward'", "s12859-022-04682-2", "GMB-2021-0109"):
        assert text in methods


def test_a_cohort_that_lacks_something_says_so(many):
    assert "no normal samples" in many.findings("NO_NORMALS")["Tumor against normal"]
    assert "Signature" not in many.findings("NO_NORMALS")
    assert "no survival data" in many.findings("NO_SURVIVAL")["Survival"]
    assert "survival was not compared" in many.findings("NO_SURVIVAL")["Signature"]
    assert "takes 50 tumors, and the cohort has 12" in many.findings("SMALL")["Bimodal genes"]
    assert "rest on 4 normals" in many.root.all("ul", "caveats")[-1].text
    assert many.findings("SMALL")["Survival by median split"].startswith("Nothing survives")
    assert "chromosome Y (5 genes" in many.findings("Across cohorts")["Recurrent bimodal genes"]


def test_the_opening_says_in_which_cohorts_genes_survive(many, con):
    best = rows(con, "SELECT cohort, min(q_value) FROM survival_scan GROUP BY ALL ORDER BY ALL")
    found = [cohort for cohort, q in best if q < 0.05]
    line = many.root.all("li")[1].text
    assert (
        f"median split: genes survive correction in {len(found)} of the {len(best)} cohorts" in line
    )
    assert re.split(", | and ", line.split("(")[1].removesuffix(").")) == found


def test_each_cohort_of_many_has_its_own_results(many, con):
    chapters = many.root.all("details", "chapter")
    for cohort, chapter in zip("AB", chapters, strict=False):
        for table in chapter.all("div", "table"):
            if re.search(
                "FROM (signature|pathway_enrichment|cox_scan)\n", table.all("pre")[0].text
            ):
                sql = table.all("pre")[0].text
                assert f"cohort = '{cohort}'" in sql
                shown = [[cell.text for cell in row.all("td")[:2]] for row in table.all("tr")[1:]]
                assert [row[0] for row in shown] == [str(row[0]) for row in rows(con, sql)]
        best = value(con, "SELECT gene FROM comi_scores(?) WHERE rank = 1", cohort)
        assert f"{best} in {cohort}" in figure_texts(chapter.all("figure")[1])


def noise(tumors, normals):
    samples = [f"S{number:03}" for number in range(tumors + normals)]
    rng = np.random.default_rng(2)
    genes = {f"G{number}": rng.normal(1000, 50, len(samples)).tolist() for number in range(8)}
    states = pl.DataFrame({"sample": samples, "state": ["tumor"] * tumors + ["normal"] * normals})
    clinical = pl.DataFrame({"patient": samples, "OS_MONTHS": rng.uniform(1, 60, len(samples))})
    return matrix_frame(genes, samples), states, clinical


def test_noise_is_reported_as_nothing(lab):
    expression, samples, clinical = noise(200, 20)
    con = lab.load(expression, samples=samples, clinical=clinical.with_columns(OS_STATUS=1))
    found = report(con, lab.folder).findings("C")
    assert found["Bimodal genes"] == "No gene is bimodal in the tumors."
    assert "Nothing survives correction" in found["Tumor against normal"]
    best = value(con, "SELECT arg_min(gene, p_value) FROM cox_scan")
    assert found["Survival by expression"].startswith("Nothing survives correction: of 8 genes")
    assert f"The best is {best} (p = " in found["Survival by expression"]
    assert "no gene sets" in found["Pathways"]


def test_a_prognostic_gene_that_mirrors_a_clinical_column_is_flagged_at_once(lab):
    expression, samples, clinical = noise(100, 0)
    is_high = np.arange(100) % 2
    marker = matrix_frame({"MARK": np.add(expression.row(0)[1:], 900 * is_high)}, samples["sample"])
    clinical = clinical.with_columns(
        OS_MONTHS=clinical["OS_MONTHS"] / (1 + 4 * is_high), OS_STATUS=1, subtype=is_high
    )
    con = lab.load(pl.concat([expression, marker]), samples=samples, clinical=clinical)
    found = report(con, lab.folder).findings("C")["Survival by mode"]
    assert found.endswith("MARK. The modes of MARK follow subtype, which may be the real cause.")


def test_cohorts_with_next_to_nothing_still_get_a_report(lab):
    for name, tumors, normals, extra in (
        ("no deaths", 60, 0, {"OS_STATUS": 0}),
        ("no tumors", 0, 3, {"OS_STATUS": 1}),
        ("one each", 1, 1, {"OS_STATUS": 1}),
        ("other endpoint", 3, 2, {"PFS_STATUS": 1}),
    ):
        expression, samples, clinical = noise(tumors, normals)
        if "PFS_STATUS" in extra:
            clinical = clinical.rename({"OS_MONTHS": "PFS_MONTHS"})
        con = lab.load(expression, name, samples=samples, clinical=clinical.with_columns(**extra))
    page = report(con, lab.folder)
    assert "60 patients and 0 deaths, no prognosis" in page.findings("no deaths")["Survival"]
    assert "no tumors" in page.findings("no tumors")["Tumor against normal"]
    assert "too few samples" in page.findings("one each")["Tumor against normal"]
    assert "no overall survival" in page.findings("other endpoint")["Survival"]


def test_a_failure_keeps_the_earlier_report(lab, bare):
    expression, samples, _ = noise(3, 0)
    con, path = lab.load(expression, samples=samples), lab.write("out/report.html", "earlier")
    with pytest.raises(ComiError, match="no cohort to report on"):
        write_report(bare, path)
    with pytest.raises(ComiError, match="is a folder"):
        write_report(con, path.parent)
    with (
        mock.patch.object(Path, "write_text", side_effect=OSError("full")),
        pytest.raises(OSError, match="full"),
    ):
        write_report(con, path)
    assert [(own, own.read_text()) for own in path.parent.iterdir()] == [(path, "earlier")]


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def tab(browser):
    """A tab that must see no message, error, dialog or request beyond the page's own file."""
    tab, seen, requests = browser.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda item: seen.append(item))
    tab.on("request", lambda request: requests.append(request.url))
    yield tab
    assert seen == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [
        tab.url.split("#")[0]
    ]
    tab.close()


def table_of(tab, title):
    return tab.locator(".table", has=tab.get_by_role("heading", name=title, exact=True))


def first_cells(table):
    return table.locator("tbody tr:visible td:first-child").all_text_contents()


def test_a_browser_sorts_and_searches_a_table(tab, page, odd):
    tab.goto(page.path.as_uri())
    table = table_of(tab, "Cox models")
    top = "(FROM cox_scan WHERE p_value IS NOT NULL ORDER BY p_value LIMIT 300)"
    for name, order in (("hazard_ratio", "ASC"), ("hazard_ratio", "DESC"), ("p_value", "ASC")):
        table.get_by_role("button", name=name).click()
        assert first_cells(table) == column(odd, f"SELECT gene FROM {top} ORDER BY {name} {order}")

    table.get_by_role("searchbox").fill("risk1")
    expected = column(odd, f"SELECT gene FROM {top} WHERE gene LIKE 'RISK1%' ORDER BY p_value")
    assert first_cells(table) == expected
    assert table.locator(".count").inner_text().startswith("10 found in the first 300 of")
    table.get_by_role("searchbox").fill("<script>")
    assert first_cells(table) == [SCRIPT]
    table.get_by_role("searchbox").fill("no such gene")
    assert "run the SQL without its LIMIT" in table.locator(".empty:visible").inner_text()
    table.get_by_role("searchbox").fill("")
    assert len(first_cells(table)) == 300

    widths = tab.evaluate(
        "Promise.all([...document.images].map(async (image) => {"
        " image.loading = 'eager'; await image.decode(); return image.naturalWidth }))"
    )
    assert len(widths) > 20
    assert min(widths) > 300


def test_a_saved_table_has_whole_numbers_and_no_formula(tab, page, odd):
    tab.goto(page.path.as_uri())
    with tab.expect_download() as download:
        table_of(tab, "Genes by CoMI").get_by_role("button", name="Save CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        saved = {row["gene"]: float(row["log2_fc"]) for row in csv.DictReader(file)}
    expected = rows(odd, "SELECT gene, log2_fc FROM comi_scores WHERE rank <= 300")
    assert saved == {f"'{gene}" if gene[0] in "=-" else gene: fc for gene, fc in expected}
    assert {"'=1+1", "'-a\"b',c"} <= saved.keys()

    figure = tab.locator("figure").first
    figure.locator("summary").click()
    with tab.expect_download() as download:
        figure.get_by_role("button").click()
    assert ElementTree.parse(download.value.path()).getroot().tag.endswith("svg")


def test_many_cohorts_are_folded_until_a_link_opens_one(tab, many):
    tab.goto(many.path.as_uri())
    assert tab.locator("table:visible").count() == 0
    tab.locator("nav").get_by_role("link", name="B", exact=True).click()
    assert tab.locator(".chapter[open] h2").all_text_contents() == [
        "B 120 tumors, 15 normals, 800 genes"
    ]
    assert table_of(tab, "Cox models").is_visible()
