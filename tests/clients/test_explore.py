"""`comi-sql explore`, on loopback: its guards, its answers, and a reader's way through it."""

import csv
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pytest
import requests
import uvicorn
from helpers import cli, column, rows
from pages import Page, check_tables, columns, first_cells, fits, tab_to
from playwright.sync_api import expect

from comi_sql.clients.explore import forms
from comi_sql.clients.explore.access import Guard
from comi_sql.clients.explore.app import application
from comi_sql.clients.explore.work import Workers

pytestmark = pytest.mark.slow

TYPED = {
    "cohort_name": "A",
    "cohort_names": "A, B",
    "test_cohorts": "B",
    "gene_name": "RISK01",
    "variable": "RISK02",
    "genes": "UP01, UP02, UP03",
    "names": "UP01,DOWN01",
    "gene_set_name": "cancer-related",
    "group_by": "gene:SWITCH1",
    "assay": "copy_number",
    "ranking": "tumor",
}


def get(address, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(address, **({"timeout": 200} | options))


@pytest.fixture(scope="module")
def address(study):
    command = [sys.executable, "-m", "comi_sql", "explore", study, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[1]
        server.terminate()


@contextmanager
def in_process(study, password=None):
    workers = Workers(study, 10**9)
    guard = Guard(application(workers), "token", password)
    server = uvicorn.Server(uvicorn.Config(guard, port=0, log_level="error", lifespan="off"))
    (thread := threading.Thread(target=server.run)).start()
    while not server.started:
        time.sleep(0.01)
    try:
        yield workers, f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}/"
    finally:
        server.should_exit = True
        workers.stop()
        thread.join()


def test_it_answers_only_to_its_token_and_to_localhost(address):
    root = address.rstrip("/").rpartition("/")[0]
    assert root.startswith("http://127.0.0.1:")
    assert get(address).status_code == 200
    assert get(address, headers={"Host": "localhost:1"}).status_code == 200
    for host in ("example.org", "127.0.0.1.example.org", "localhost.example.org:80"):
        assert get(address, headers={"Host": host}).status_code == 403
    for path in ("/", "/gene?gene=UP01", "/wrong/", "/é/", address.removeprefix(root)[:-2] + "/"):
        assert get(root + path).status_code == 403
    assert get(address).headers["referrer-policy"] == "no-referrer"


def test_any_other_address_needs_a_password_and_tls(study):
    environment = {name: text for name, text in os.environ.items() if name != "COMI_SQL_PASSWORD"}
    assert "COMI_SQL_PASSWORD" in cli("explore", study, "--host", "0.0.0.0", env=environment).stderr
    environment["COMI_SQL_PASSWORD"] = "a long secret"
    assert "--tls-cert" in cli("explore", study, "--host", "0.0.0.0", env=environment).stderr
    with in_process(study, "a long secret") as (_, address):
        assert [get(address, auth=login).status_code for login in (None, ("x", "wrong"))] == [
            401,
            401,
        ]
        assert get(address, auth=("anyone", "a long secret")).status_code == 200


@pytest.mark.parametrize("name", forms.analyses())
def test_every_analysis_has_a_form_and_the_rows_of_its_sql(address, con, name):
    form = Page(get(f"{address}analysis", params={"name": name}).text).root
    assert forms.analysis(name).methods in form.text
    fields = [field.attributes for field in form.all("input") + form.all("select")]
    assert {field["name"] for field in fields} >= forms.analysis(name).signature.keys() - {
        "variables",
        "ranking",
    }
    needed = {field["name"] for field in fields if "required" in field} | {"cohort_name"} & {
        field["name"] for field in fields
    }
    typed = {key: TYPED[key] for key in needed}
    typed |= (
        {"samples": "S1-P00001-T"} if name in ("raw_counts", "assay_values", "comi_symbols") else {}
    )
    typed |= {"samples": "S1-P00001-T,S1-P00001-N"} if name == "comi_symbols" else {}
    answer = get(f"{address}result", params={"name": name} | typed)
    assert answer.status_code == 200, answer.text
    result = Page(answer.text).root
    (table,) = result.all("div", "table")
    shown, expected = columns(table), con.sql(table.all("pre")[0].text).pl()
    assert (list(shown), len(next(iter(shown.values())))) == (expected.columns, len(expected))
    assert "A figure is left out" not in result.text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("result?name=read_csv", "no analysis 'read_csv'"),
        ("result?name=cox_scan", "Fill in cohort"),
        ("result?name=cox_scan&cohort_name=A&variables=x", "no field 'variables'"),
        ("result?name=cox_scan&cohort_name=A&horizon=1);SELECT 1--", "horizon must be above 0"),
        (
            "result?name=cox_scan&cohort_name=A&subset=SELECT patient FROM patients",
            "that the study lacks",
        ),
        ("result?name=cox_scan&cohort_name=A'<b>", 'no cohort "A\'<b>"'),
        ("result?name=gsea&cohort_name=A&variable=FROM read_text('x')", "no gene"),
        ("result?name=raw_counts&cohort_name=A", "over 200,000 rows"),
        ("panel?gene=UP01&of=A&topic=99", "topic must be"),
        ("panel?gene=UP01&subset=SELECT 1", "no field 'subset'"),
        ("gene?gene=<script>", "no gene '<script>'"),
        ("gene?gene=UP01&only=stage='", "No stage is"),
    ],
)
def test_what_is_typed_stays_text_and_a_wrong_choice_is_explained(address, query, message):
    answer = get(address + query)
    page = Page(answer.text).root
    assert answer.status_code == 422
    assert message in page.all("p", "error")[0].text
    assert len(page.all("script")) <= 1


def test_ten_readers_at_once_each_get_their_own_answer(address, con):
    def read(number):
        gene, horizon = f"RISK{number + 1:02}", 40 + number
        asked = {"gene": gene, "horizon": horizon, "cohort": "A", "of": "A", "topic": 1}
        return gene, horizon, Page(get(f"{address}panel", params=asked).text).root

    with ThreadPoolExecutor(10) as pool:
        for gene, horizon, panel in pool.map(read, range(10)):
            assert check_tables(panel, con) == 2
            assert f"'{gene}', horizon := {horizon}" in panel.all("pre")[0].text


def test_leaving_stops_the_work(study):
    def endless(con, *_):
        return con.sql("SELECT count(*) FROM range(1e13::BIGINT) WHERE hash(range) = 1").fetchall()

    with (
        in_process(study) as (workers, address),
        mock.patch("comi_sql.clients.explore.app.panel_of", endless),
    ):
        with pytest.raises(requests.Timeout):
            get(f"{address}token/result?name=cox_scan&cohort_name=A", timeout=1)
        for _ in range(200):
            if not workers.cursors.busy:
                break
            time.sleep(0.05)
        assert not workers.cursors.busy


def ready(tab):
    expect(tab.locator("body")).to_have_attribute("data-ready", "true", timeout=200_000)
    assert fits(tab)


def test_a_reader_finds_a_gene_and_changes_a_covariate_by_keyboard(tab, address, con):
    tab.goto(address)
    expect(tab.get_by_label("Gene")).to_be_focused()
    tab.keyboard.type("risk0")
    expect(tab.locator("#offers option").first).to_have_attribute("value", "RISK01")
    tab.keyboard.type("2\n")
    expect(tab.get_by_role("heading", level=1)).to_have_text("RISK02")
    ready(tab)
    card, first = tab.locator(".card").first, tab.url
    expect(card).to_contain_text("High RISK02 RNA goes with worse overall survival")
    expect(card).to_contain_text("not adjusted")

    tab_to(tab, tab.get_by_label("Adjust for"))
    tab.keyboard.type("age, sex\n")
    tab.wait_for_url("**adjust_for=age*")
    ((ratio,),) = rows(
        con, "SELECT hazard_ratio FROM cox_scan('A', ['age', 'sex']) WHERE gene = 'RISK02'"
    )
    for _ in range(2):
        ready(tab)
        expect(card).to_contain_text(f"hazard ratio {ratio:.2f}")
        expect(card).not_to_contain_text("not adjusted")
        expect(tab.locator("#methods")).to_contain_text("adjusted for age, sex")
        tab.reload()
    tab.go_back()
    assert tab.url == first
    ready(tab)
    expect(card).to_contain_text("not adjusted")

    tab.get_by_label("Adjust for").fill("agee")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("The nearest are: 'age'")
    expect(tab.get_by_label("Adjust for")).to_have_value("agee")


def test_a_reader_follows_a_hit_from_a_scan_and_downloads_the_table(tab, address, con):
    tab.goto(address)
    tab_to(tab, tab.get_by_role("link", name="Cox scan"))
    tab.keyboard.press("Enter")
    tab.get_by_label("Cohort", exact=True).select_option("B")
    tab.get_by_label("Adjust for").fill("colour")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("no column 'colour'")
    tab.get_by_label("Adjust for").fill("age")
    tab.keyboard.press("Enter")
    tab.wait_for_url("**adjust_for=age*")
    ready(tab)
    genes, table = (
        column(con, "SELECT gene FROM cox_scan('B', ['age']) ORDER BY p_value, gene"),
        tab.locator(".table"),
    )
    expect(table.get_by_role("link")).to_have_text(genes[:15])
    assert tab.locator("figure img").is_visible()
    assert set(first_cells(table)) == {"B"}

    tab_to(tab, table.get_by_role("button", name="Save CSV"))
    with tab.expect_download() as download:
        tab.keyboard.press("Enter")
    assert download.value.suggested_filename == "B-cox_scan.csv"
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["gene"] for row in csv.DictReader(file)] == genes

    tab_to(tab, table.get_by_role("link").first)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text(genes[0])
    expect(tab.get_by_label("Adjust for")).to_have_value("age")
    expect(tab.locator(".chapter h2").first).to_have_text("B")
    tab.go_back()
    ready(tab)
    expect(table.get_by_role("link").first).to_have_text(genes[0])


def test_a_required_argument_may_be_zero():
    assert forms.values_of({"seed": ""}, [("seed", "0")]) == {"seed": 0}
