"""The report: what it says, that its numbers are the SQL's, and how it behaves in a browser."""

import csv
import re
import shlex
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import column, experiment, matrix_frame, noise, rows, value
from pages import (
    Page,
    check_figures,
    check_tables,
    columns,
    figure_texts,
    findings,
    first_cells,
    fits,
    tab_to,
    table_of,
)
from playwright.sync_api import expect
from typer.testing import CliRunner

import comi_sql
from comi_sql import ComiError
from comi_sql.clients.cli import app
from comi_sql.figures.words import short
from comi_sql.report import write_report
from comi_sql.simulate import simulate_cohort, write_gene_sets

pytestmark = pytest.mark.slow

SCRIPT = "<script>alert(1)</script>"
NAMES = {"SWITCH1": "$x$", "SWITCH2": SCRIPT, "UP01": "=1+1", "UP02": "-a\"b',c", "UP03": "ERBB2"}
COHORT = "</title><b>'C'"


def report(con, folder, **options):
    write_report(con, folder / "report.html", notice="<i>Simulated</i>", **options)
    return Page.of(folder / "report.html")


@pytest.fixture(scope="module")
def odd_study(tmp_path_factory):
    """One whole cohort, in which names look like code."""
    folder, simulated = tmp_path_factory.mktemp("odd"), simulate_cohort(200, 30, 1, 800)
    # With enough human genes, a cohort gets their aliases.
    symbols = pl.read_csv(
        next(Path(comi_sql.__file__).parent.rglob("*.tsv.gz")), separator="\t", infer_schema=False
    )
    human = symbols.filter(gene_type="protein_coding")["symbol"].unique().sort()[:500]
    names = NAMES | {f"GENE{n}": symbol for n, symbol in enumerate(human, 100)}
    clinical = simulated.clinical.with_columns(pl.col("stage").replace({"I": "<img src=x>"}))
    comi_sql.import_cohort(
        folder / "study",
        COHORT,
        simulated.expression.with_columns(pl.col("gene").replace(names)),
        unit="counts",
        samples=simulated.samples,
        clinical=clinical.rename({"sex": "<u>"}).slice(3),
        mutations=simulated.mutations,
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


@pytest.fixture(scope="module")
def pair(con, tmp_path_factory):
    subset = "SELECT patient FROM patients WHERE age > 45"
    options = {"adjust_for": ["age"], "horizon": 80, "subset": subset}
    return report(con, tmp_path_factory.mktemp("pair"), cohorts=["A", "B"], **options)


def test_the_findings_count_what_the_sql_counts_and_name_directions(page, odd):
    (differing, _, surviving, *_), caveats = page.card(COHORT)
    for (badge, text), view in ((differing, "differential_expression"), (surviving, "cox_scan")):
        counts = rows(odd, f"SELECT count(*) FILTER (q_value < 0.05), count(p_value) FROM {view}")
        assert (badge, text.split(" genes")[0]) == (
            "Survives correction",
            "{} of {}".format(*counts[0]),
        )
    assert re.search(r"Higher in tumors: (UP|ERBB2|=).*Lower: DOWN", differing[1])
    assert re.search(r"Worse when high: (RISK|\$x|<script)", surviving[1])
    assert "not adjusted for age, stage or anything else" in caveats
    first_screen = page.root.all("details", "card")[0].text
    assert max(len(text.split()) for _, text in page.card(COHORT)[0]) < 35
    assert not re.search(r"_|:=|CoMI|\b[pq]\b", first_screen)


@pytest.mark.parametrize(("name", "source"), [("page", "odd"), ("pair", "con"), ("many", "con")])
def test_every_table_and_figure_has_the_numbers_of_its_sql(request, name, source):
    page, con = map(request.getfixturevalue, (name, source))
    assert check_tables(page.root, con) >= 14
    assert check_figures(page.root, con) >= 45


def test_the_sql_of_a_view_also_works_in_a_runs_database(page, odd_study, tmp_path):
    comi_sql.run(odd_study, tmp_path, top=1)
    tables = [
        table
        for table in page.root.all("div", "table")
        if "WHERE cohort" in table.all("pre")[0].text
    ]
    assert len(tables) >= 10
    with duckdb.connect(tmp_path / "results.duckdb", read_only=True) as results:
        for table in tables:
            found = [row[0] for row in rows(results, table.all("pre")[0].text)]
            assert found == next(iter(columns(table).values()))


@pytest.mark.parametrize(("name", "source", "least"), [("page", "odd", 13), ("pair", "con", 14)])
def test_the_command_under_a_figure_draws_it_and_none_is_drawn_twice(
    request, name, source, least, tmp_path
):
    (page, con), kinds = map(request.getfixturevalue, (name, source)), {}
    commands = [figure.all("pre")[1].text for figure in page.root.all("figure")]
    assert len(set(commands)) == len(commands)
    for figure, words in zip(page.root.all("figure"), map(shlex.split, commands), strict=True):
        kinds.setdefault((words[3], "split=mode" in words), (words, figure))
    assert len(kinds) >= least
    for words, figure in kinds.values():
        with mock.patch("comi_sql.figures.plots.command.connect", return_value=con):
            done = CliRunner().invoke(app, [*words[1:-1], str(tmp_path / "figure.svg")])
        assert done.exit_code == 0, done.exception
        drawn = ElementTree.parse(tmp_path / "figure.svg").findall(".//{*}text")
        assert [item.text for item in drawn] == figure_texts(figure)


def test_names_stay_text(page):
    assert len(page.root.all("script")) == 1
    assert page.root.all("u") + page.root.all("i") == []
    assert page.root.all("title")[0].text == f"Biomarker report: {COHORT}"
    assert page.root.all("p", "notice")[1].text == "<i>Simulated</i>"
    drawn = {text for figure in page.root.all("figure") for text in figure_texts(figure)}
    assert "<img src=x>" in drawn
    assert all(
        re.fullmatch(r"[\w-]+", figure.attributes["data-name"])
        for figure in page.root.all("figure")
    )


def test_a_label_is_never_cut_into_another():
    assert short("IDHmut-non-codel", 14) == "IDHmut-non-co…"


def test_the_users_own_analysis_is_reported(pair):
    assert pair.root.all("p", "asked")[0].text == (
        "Analysed with: adjusted for age; months of follow-up 80; a subset of the patients."
    )
    (table, _), (methods,) = (
        pair.panel("A", "Survival").all("div", "table"),
        pair.root.all("p", "methods"),
    )
    assert (
        "cox_scan('A', adjust_for := ['age'], horizon := 80, subset := ARRAY("
        in table.all("pre")[0].text
    )
    assert "In A and B, overall survival to 80 months was related" in methods.text
    assert "voom's weights [3], adjusted for age" in methods.text
    cited = {int(number) for number in re.findall(r"\[(\d+)\]", methods.text)}
    assert cited == set(range(1, len(pair.root.all("ol")[0].all("li")) + 1))
    found, caveats = pair.card("A")
    assert [badge for badge, _ in found[:5]].count("Replicated") == 2
    assert "not adjusted" not in caveats


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"adjust_for": ["agee"]}, "no gene 'agee'.*'age'"),
        ({"group_by": "sex"}, "Say which values of sex"),
        ({"endpoint": "PFS"}, "no endpoint 'PFS'"),
        ({"horizon": -1}, "horizon must be above 0"),
        ({"colour": 1}, "no setting 'colour'"),
        ({"only": "stage=V"}, "No stage is 'v'"),
        ({"subset": "SELECT patient FROM patients WHERE false"}, "no patient"),
        ({"cohorts": ["Z"]}, "no cohort 'Z'"),
    ],
)
def test_a_wrong_setting_is_an_error(con, tmp_path, settings, message):
    with pytest.raises(ComiError, match=message):
        report(con, tmp_path, **settings)


def test_cohorts_that_share_no_hit_never_read_as_replicated(lab):
    for seed, name in enumerate("XY"):
        cohort = simulate_cohort(100, 10, seed, 400)
        genes = (
            cohort.expression.with_columns(pl.col("gene").reverse()) if seed else cohort.expression
        )
        tables = {"samples": cohort.samples, "clinical": cohort.clinical}
        con = lab.load(genes, name, unit="counts", disease="simulated", **tables)
    page = report(con, lab.folder)
    assert "Replicated" not in [badge for badge, _ in findings(page.root)]
    assert any(text.startswith("None of them holds in Y") for _, text in page.card("X")[0])


def test_a_cohort_that_lacks_something_says_so(many):
    assert (
        many.card("NO_NORMALS")[0][0][1]
        == "Differences: there are no normal samples to compare with."
    )
    assert ("Not analysed", "Survival: there is no follow-up.") in many.card("NO_SURVIVAL")[0]
    assert "takes 50 tumors, and there are 12" in many.panel("SMALL", "Genes with two levels").text
    assert "rests on only 4 normals" in many.card("SMALL")[1]
    assert (
        "5 only mirror the patients' sex"
        in many.panel("Across cohorts", "Recurrent genes with two levels").text
    )


def test_the_page_says_where_the_left_out_samples_are(page):
    panel = page.panel(COHORT, "Samples")
    assert "exclusions.parquet" in panel.text
    assert columns(panel.all("div", "table")[1])["left_out"] == [3]


def test_an_experiment_of_six_against_six_gets_its_groups_unasked(tmp_path):
    rng, is_treated = np.random.default_rng(1), np.arange(12) >= 6
    counts = noise(rng, 12, shift=3.0 * np.outer(np.arange(1500) < 40, is_treated))
    con = experiment(
        counts, condition=np.where(is_treated, "drug", "control"), batch=["x", "y"] * 6
    )
    page = report(con, tmp_path)
    ((badge, text), _), _ = page.card("data")
    assert badge == "Survives correction"
    assert "between condition drug and condition control. Higher in condition drug: G00" in text
    assert "adjusted for batch" in page.root.all("p", "methods")[0].text
    drawn = [figure.attributes["data-name"] for figure in page.root.all("figure")]
    assert drawn == ["data-pca", "data-volcano", "data-box-G0030", "data-fold_change"]
    assert not re.search(r"(?i)tumor|normals|survival", " ".join(t for _, t in findings(page.root)))


def test_covariates_have_no_say_in_an_experiments_groups(tmp_path):
    rng = np.random.default_rng(2)
    con = experiment(noise(rng, 12), condition=["control", "drug"] * 6, length=rng.normal(size=12))
    ((badge, text),), _ = report(con, tmp_path, adjust_for=["condition"]).card("data")
    assert (badge, text) == (
        "Not analysed",
        "Differences: 'condition' cannot be adjusted for itself.",
    )


def test_a_cohort_that_spells_a_value_otherwise_says_how(lab):
    for seed, (name, sexes) in enumerate((("X", ["Male", "Female"]), ("Y", ["m", "f"]))):
        cohort = simulate_cohort(12, 0, seed, 200)
        clinical = cohort.clinical.with_columns(group=pl.Series(sexes * 6))
        con = lab.load(
            cohort.expression, name, unit="counts", samples=cohort.samples, clinical=clinical
        )
    found, _ = report(con, lab.folder, only="group=Male").card("Y")
    assert found == [("Not analysed", "No patient here has group=Male, only f and m.")]


def flat(tumors, normals):
    samples = [f"S{number:03}" for number in range(tumors + normals)]
    rng = np.random.default_rng(2)
    genes = {f"G{number}": rng.normal(1000, 50, len(samples)).tolist() for number in range(8)}
    states = pl.DataFrame({"sample": samples, "state": ["tumor"] * tumors + ["normal"] * normals})
    clinical = pl.DataFrame({"patient": samples, "OS_MONTHS": rng.uniform(1, 60, len(samples))})
    return matrix_frame(genes, samples), states, clinical


def test_noise_is_reported_as_nothing(lab):
    expression, samples, clinical = flat(200, 20)
    con = lab.load(expression, samples=samples, clinical=clinical.with_columns(OS_STATUS=1))
    assert [badge for badge, _ in report(con, lab.folder).card("C")[0]] == ["Not found"] * 3


def test_a_gene_that_mirrors_a_column_is_flagged_at_once(lab):
    expression, samples, clinical = flat(100, 0)
    is_high = np.arange(100) % 2
    marker = matrix_frame({"MARK": np.add(expression.row(0)[1:], 900 * is_high)}, samples["sample"])
    clinical = clinical.with_columns(
        OS_MONTHS=clinical["OS_MONTHS"] / (1 + 4 * is_high), OS_STATUS=1, subtype=is_high
    )
    page = report(
        lab.load(pl.concat([expression, marker]), samples=samples, clinical=clinical), lab.folder
    )
    assert page.card("C")[1].count("MARK may only mirror subtype.") == 1
    assert "--gene MARK" in page.panel("C", "Genes with two levels").text


def test_cohorts_with_next_to_nothing_still_get_a_report(lab):
    for name, tumors, normals, extra in (
        ("no deaths", 60, 0, {"OS_STATUS": 0}),
        ("no tumors", 0, 3, {"OS_STATUS": 1}),
        ("one each", 1, 1, {"OS_STATUS": 1}),
        ("other endpoint", 3, 2, {"PFS_STATUS": 1}),
    ):
        expression, samples, clinical = flat(tumors, normals)
        if "PFS_STATUS" in extra:
            clinical = clinical.rename({"OS_MONTHS": "PFS_MONTHS"})
        con = lab.load(expression, name, samples=samples, clinical=clinical.with_columns(**extra))
    page = report(con, lab.folder)
    assert "too few events" in page.panel("no deaths", "Survival").text
    assert "no tumors" in page.panel("no tumors", "Differences").text
    assert findings(page.panel("one each", "Differences"))[0][0] == "Not analysed"
    assert "progression-free survival" in page.card("other endpoint")[0][1][1]


def test_a_failure_keeps_the_earlier_report(lab, bare):
    expression, samples, _ = flat(3, 0)
    con, path = lab.load(expression, samples=samples), lab.write("out/report.html", "earlier")
    with pytest.raises(ComiError, match="no cohort to report on"):
        write_report(bare, path)
    with pytest.raises(ComiError, match="is a folder"):
        write_report(con, path.parent)

    def cut_short(*arguments, **values):
        yield "<!doctype html>"
        raise OSError("full")

    with (
        mock.patch("comi_sql.figures.pages.page.render", cut_short),
        pytest.raises(OSError, match="full"),
    ):
        write_report(con, path)
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "earlier")]


def opened(tab, page, title):
    tab.goto(page.path.as_uri())
    assert tab.locator("figure:visible, .table:visible").count() == 0
    assert tab.evaluate("document.documentElement.scrollHeight") < 2 * 800
    tab_to(tab, tab.get_by_text("Contents"))
    tab.keyboard.press("Enter")
    tab_to(tab, tab.locator("nav").get_by_role("link", name=title, exact=True))
    tab.keyboard.press("Enter")
    expect(tab.locator(".panel[open] > summary")).to_be_focused()
    assert fits(tab)
    return tab.locator(".panel[open]")


def test_sorting_and_filtering_are_of_all_the_rows(tab, page, odd):
    table = table_of(opened(tab, page, "Survival"), "Survival by gene")
    cells, tested = table.locator("tbody td:first-child"), "FROM cox_scan WHERE p_value IS NOT NULL"
    tab_to(tab, table.get_by_role("button", name="Hazard ratio"))
    for order in ("ASC", "DESC"):
        tab.keyboard.press("Enter")
        expect(cells).to_have_text(
            column(odd, f"SELECT gene {tested} ORDER BY hazard_ratio {order} LIMIT 15")
        )

    last = value(odd, f"SELECT arg_max(gene, p_value) {tested}")
    table.get_by_role("searchbox").fill(f"risk01, {last} her2")
    expect(cells).to_have_count(3)
    assert set(first_cells(table)) == {"RISK01", last, "ERBB2"}
    table.get_by_label("Significant only").check()
    expect(cells).to_have_text(["RISK01"])
    table.get_by_role("searchbox").fill("<script>")
    expect(cells).to_have_text([SCRIPT])
    table.get_by_role("searchbox").fill("")
    hits, total = rows(odd, f"SELECT count(*) FILTER (q_value < 0.05), count(*) {tested}")[0]
    expect(table.locator(".count")).to_have_text(f"15 shown of {hits} that match, of {total} rows")
    table.get_by_role("button", name="Show more").click()
    expect(cells).to_have_count(hits)
    tab_to(tab, table.get_by_text("What the columns mean"))
    tab.keyboard.press("Enter")
    expect(table.get_by_text("corrected by Benjamini-Hochberg")).to_be_visible()


def test_the_search_finds_any_gene_by_an_alias(tab, page, odd):
    tab.goto(page.path.as_uri())
    tab_to(tab, tab.get_by_label("Find a gene"))
    tab.keyboard.type("her2\n")
    found = tab.locator(".found")
    change, ratio = rows(
        odd,
        """SELECT log2_fc, hazard_ratio
        FROM differential_expression JOIN cox_scan USING (gene) WHERE gene = 'ERBB2'""",
    )[0]
    expect(found).to_contain_text(f"Log₂ fold change {change:.2f} (tumors over normals)")
    expect(found).to_contain_text(f"Hazard ratio {ratio:.2f} (overall survival)")
    silent = value(odd, "SELECT min(gene) FROM cox_scan WHERE status = 'not_expressed'")
    for name, text in (
        (silent, "Not tested"),
        ("neu", "No cohort has a gene neu."),
        ("<b>x", "No cohort has a gene <b>x."),
    ):
        tab.get_by_label("Find a gene").fill(name)
        tab.keyboard.press("Enter")
        expect(found).to_contain_text(text)
    assert fits(tab)


def test_a_saved_table_is_whole_and_has_no_formula(tab, page, odd):
    panel = opened(tab, page, "Differences")
    with tab.expect_download() as download:
        panel.get_by_role("button", name="Save CSV").click()
    assert download.value.suggested_filename == "title_b_C-differences_by_gene.csv"
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        saved = {row["gene"]: float(row["log2_fc"]) for row in csv.DictReader(file)}
    expected = rows(odd, "SELECT gene, log2_fc FROM differential_expression WHERE status = 'ok'")
    assert saved == pytest.approx(
        {f"'{g}" if g[0] in "=-" else g: fc for g, fc in expected}, rel=1e-5
    )
    assert {"'=1+1", "'-a\"b',c"} <= saved.keys()

    figure = panel.locator("figure").first
    figure.get_by_role("button", name="Enlarge").click()
    assert figure.locator("img").bounding_box()["width"] > 700
    assert fits(tab)
    with tab.expect_download() as download:
        figure.get_by_role("button", name="Save SVG").click()
    assert download.value.suggested_filename == "title_b_C-volcano.svg"
    assert ElementTree.parse(download.value.path()).getroot().tag.endswith("svg")


def test_many_cohorts_are_folded_until_a_link_opens_one(tab, many):
    tab.goto(many.path.as_uri())
    assert tab.locator(".findings:visible").count() == 0
    tab.get_by_text("Contents").click()
    tab.locator("nav").get_by_role("link", name="B", exact=True).click()
    expect(tab.locator(".chapter[open] h2")).to_have_text(["B figures and tables"])
