"""An analysis is computed once, only where it is needed, and never answers for another."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psycopg
import pyarrow as pa
import pytest
from helpers import genes_scanned, matrix_frame, rows, scans
from serving import serving

import comi_sql
from comi_sql.clients.serve.guard import public
from comi_sql.clients.serve.query import Query
from comi_sql.engine.cache import Cache
from comi_sql.simulate import simulate_cohort, write_gene_sets
from comi_sql.udfs.core.declare import Udf

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(study):
    with serving(study) as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A server and a connection, on two cohorts that have the data for every analysis."""
    study = tmp_path_factory.mktemp("small") / "study"
    for seed, name in enumerate("XY"):
        cohort = simulate_cohort(110, 8, seed, 300)
        names = cohort.expression.to_series()
        genes = study.parent / "genes.tsv"
        lines = (f"{gene}\t{gene}\tchr{place % 3 + 1}\n" for place, gene in enumerate(names))
        genes.write_text("id\tgene\tchrom\n" + "".join(lines))
        tables = {"samples": cohort.samples, "clinical": cohort.clinical, "genes": genes}
        tables["mutations"] = cohort.mutations
        comi_sql.import_cohort(study, name, cohort.expression, unit="counts", **tables)
    gene_sets, systems = write_gene_sets(study.parent, 300)
    comi_sql.annotate(study, gene_sets, hierarchy=[systems])
    with serving(study) as endpoint:
        yield endpoint, comi_sql.connect(study)


def computed(server, con, query):
    """The `scans` of a query to the server, whose answer must be Python's."""
    with scans() as counts:
        found = server.rows(query)
    assert found == rows(con, query)
    return counts


def scanned(con, query):
    """How many genes a query of one scan reads, on a connection with no cache."""
    (count,) = genes_scanned(con, query)
    assert count > 200
    return count


def test_a_view_is_computed_once_and_cohort_by_cohort(study, con):
    cohorts = rows(con, "SELECT cohort FROM cohorts WHERE normals > 0")
    genes = {name: scanned(con, f"FROM comi_scores('{name}')") for (name,) in cohorts}
    with serving(study) as server:

        def scored(query):
            return sum(computed(server, con, query))

        assert scored("FROM comi_scores LIMIT 0") == 0
        assert scored("FROM (FROM comi_scores) AS t WHERE 1 = 0") == 0
        assert scored("FROM comi_scores('A') WHERE false") == 0
        assert scored("FROM (FROM comi_scores) WHERE cohort = 'A' AND rank = 1") == genes["A"]
        assert scored("FROM comi_scores WHERE cohort = 'A' AND comi > 1 ORDER BY gene DESC") == 0
        assert scored("FROM comi_scores WHERE cohort IN ('A', 'B') ORDER BY ALL") == genes["B"]
        assert scored("FROM comi_scores WHERE cohort IN ('B', 'A') ORDER BY gene, cohort") == 0
        rest = sum(genes.values()) - genes["A"] - genes["B"]
        assert scored("FROM comi_scores ORDER BY ALL") == rest
        assert not computed(server, con, "FROM comi_scores WHERE cohort = 'SMALL' ORDER BY gene")


def test_a_filter_reaches_through_a_join(server, con):
    query = (
        "SELECT gene, s.p_value FROM comi_scores AS c JOIN survival_scan AS s USING (cohort, gene)"
        " WHERE c.cohort = 'B' ORDER BY gene"
    )
    seen = computed(server, con, query)
    assert scanned(con, "FROM survival_scan('B')") in seen
    assert not computed(server, con, query)


def test_a_call_is_kept_under_its_arguments(server, con):
    assert computed(server, con, "FROM comi_scores('B', sigma := 1) ORDER BY gene")
    assert not computed(server, con, "from COMI_SCORES('B', sigma:=1) as s(a, b) where rank = 3")
    assert computed(server, con, "FROM comi_scores('B', sigma := 2) ORDER BY gene")
    query = (
        "FROM comi_scores('B', subset := ARRAY(SELECT patient FROM patients WHERE cohort = 'B'"
        " ORDER BY patient LIMIT {})) ORDER BY gene"
    )
    assert computed(server, con, query.format(50))
    assert not computed(server, con, query.format(50))
    assert computed(server, con, query.format(51))


def test_a_view_a_call_and_an_analysis_inside_another_share_their_result(study, con):
    with serving(study) as server:
        assert computed(server, con, "FROM comi_scores WHERE cohort = 'B' ORDER BY gene")
        assert not computed(server, con, "FROM comi_scores('B', NULL, 'state') ORDER BY gene")
        assert computed(server, con, "FROM bimodal_genes('B') ORDER BY ALL")
        assert computed(server, con, "FROM biomarkers('B') ORDER BY gene") == [
            scanned(con, "FROM cox_scan('B')")
        ]


def test_a_cohort_that_a_view_passed_over_is_still_an_error_by_name(server):
    assert not server.rows("FROM comi_scores WHERE cohort = 'NO_NORMALS'")
    with pytest.raises(psycopg.Error, match="no sample whose state is 'normal'"):
        server.rows("FROM comi_scores('NO_NORMALS')")


def test_a_volatile_argument_is_not_mistaken_for_the_same(server):
    query = "SELECT DISTINCT mean_sd FROM comi_scores('SMALL', sigma := 1 + random())"
    assert server.rows(query) != server.rows(query)


@pytest.mark.parametrize(
    "query",
    [
        "WITH comi_scores AS (SELECT 1 AS mine) FROM comi_scores",
        "WITH p AS (FROM patients WHERE cohort = 'B' ORDER BY patient LIMIT 40)"
        " FROM comi_scores('B', subset := ARRAY(SELECT patient FROM p)) ORDER BY gene",
        "WITH p AS (FROM patients WHERE cohort = 'B' ORDER BY patient LIMIT 60)"
        " FROM comi_scores('B', subset := ARRAY(SELECT patient FROM p)) ORDER BY gene",
        "SELECT c.cohort, (SELECT max(comi) FROM comi_scores WHERE comi_scores.cohort = c.cohort)"
        " FROM cohorts AS c ORDER BY 1",
        "SELECT c.cohort, count(s.gene) FROM cohorts AS c LEFT JOIN survival_scan AS s"
        " ON s.cohort = c.cohort AND s.cohort = 'A' GROUP BY 1 ORDER BY 1",
        "SELECT cohort, gene FROM bimodal_genes WHERE cohort = 'A' OR n < 130 ORDER BY ALL",
        "FROM kaplan_meier('A', (SELECT gene FROM survival_scan('A') ORDER BY p_value LIMIT 1))"
        " ORDER BY ALL",
    ],
)
def test_the_cache_does_not_change_an_answer(server, con, query):
    expected = rows(con, query)
    assert expected
    assert server.rows(query) == expected
    assert server.rows(query) == expected


@pytest.mark.parametrize("view", sorted(public("view") & public("table macro")))
def test_every_analysis_is_the_same_from_the_cache(small, view):
    """One cohort is kept first, so that the whole is put together from cached and live rows."""
    server, con = small
    live = con.sql(f"FROM {view} ORDER BY ALL")
    expected = live.fetchall()
    assert expected
    with server.connect() as client:

        def served(condition):
            query = f"FROM {view} WHERE {condition} ORDER BY ALL"
            return client.execute(query, binary=True).fetchall()

        if "cohort" in live.columns:
            place = live.columns.index("cohort")
            assert served("cohort = 'Y'") == [row for row in expected if row[place] == "Y"]
        assert served("true") == expected
        with scans() as seen:
            assert served("true") == expected
    assert not seen or view == "comi_symbols"


def test_a_column_is_not_named_after_the_cache(server, con):
    query = "SELECT (SELECT max(comi) FROM comi_scores('SMALL'))"
    with server.connect() as client:
        assert [column.name for column in client.execute(query).description] == con.sql(
            query
        ).columns


def test_clients_that_ask_together_share_one_computation(server, con):
    query = "SELECT count(*) FROM comi_scores('A', sigma := 0.77)"
    with scans() as seen, ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(server.rows, [query] * 6))
    assert answers == [rows(con, query)] * 6
    assert seen == [scanned(con, query)]


def test_a_result_too_large_to_keep_is_whole_and_still_filtered_early(study, con):
    with serving(study, cache_mb=2) as server:
        assert computed(server, con, "SELECT count(*) FROM comi_symbols WHERE cohort = 'B'")
        ((gene,),) = rows(con, "SELECT min(gene) FROM genes WHERE cohort = 'B'")
        query = f"FROM comi_symbols WHERE cohort = 'B' AND gene = '{gene}' ORDER BY ALL"
        assert computed(server, con, query) == [1]


def test_a_stopped_analysis_leaves_nothing_in_the_cache(server, con):
    query = "FROM comi_scores('A', sigma := 0.31) ORDER BY gene"
    run, interrupt, interrupted = Udf.run, Query.interrupt, threading.Event()

    def cancelling(self, *batch):
        if self.is_scan and not interrupted.is_set():
            client.cancel_safe()
            interrupted.wait(60)
        return run(self, *batch)

    def telling(self):
        interrupt(self)
        interrupted.set()

    with (
        server.connect() as client,
        mock.patch.object(Udf, "run", cancelling),
        mock.patch.object(Query, "interrupt", telling),
        pytest.raises(psycopg.errors.QueryCanceled),
    ):
        client.execute(query)
    assert computed(server, con, query)


def test_a_result_that_is_being_read_survives_its_eviction(study, con):
    query = "SELECT gene, comi FROM comi_scores('A', sigma := {})"
    with serving(study, cache_mb=1) as server, server.connect(autocommit=False) as client:
        with client.cursor("pages") as pages:
            found = pages.execute(query.format(1)).fetchmany(3)
            for sigma in range(2, 13):
                server.rows(query.format(sigma))
            found += pages.fetchall()
        assert sorted(found) == sorted(rows(con, query.format(1)))
        assert computed(server, con, query.format(1) + " ORDER BY gene")
        assert not computed(server, con, query.format(12) + " ORDER BY gene")


def test_the_cache_drops_the_least_recently_used_and_keeps_nothing_large():
    cache = Cache(1 << 20)

    def has(key, length=240_000):
        with cache.claim(key, lambda: None) as found:
            if found is None and length:
                cache.keep(key, pa.array([b"x" * length]))
            return found is not None

    assert [has(key) for key in "abcdbe"] == [False] * 4 + [True, False]
    has("long", 300_000)
    assert [key for key in (*"abcde", "long") if has(key, 0)] == list("bcde")


def test_a_new_connection_sees_the_latest_state_and_an_old_one_keeps_its_own(lab):
    def load(tumor):
        genes = {"G": [10, 11, tumor, tumor + 1], "H": [5, 6, 7, 8]}
        lab.load(
            matrix_frame(genes, ["n1", "n2", "t1", "t2"]),
            samples="sample state\nn1 normal\nn2 normal\nt1 tumor\nt2 tumor",
        )

    query = "SELECT direction FROM comi_scores WHERE gene = 'G'"
    load(100)
    with serving(lab.study) as server, server.connect() as old:
        assert old.execute(query).fetchall() == [("up",)]
        load(1)
        assert server.rows(query) == [("down",)]
        assert old.execute(query).fetchall() == [("up",)]
        assert old.execute("SELECT max(value) FROM expression").fetchall() == [(101,)]
