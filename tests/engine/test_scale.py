"""What keeps memory small in a cohort of many samples, tried on a small one of that shape."""

from unittest import mock

import pytest
from helpers import genes_to_read, refuses, rows, udf_batches

import comi_sql
from comi_sql.design.groups import comparison_design
from comi_sql.simulate import simulate_cohort
from comi_sql.study.tables import genes_per_row_group
from comi_sql.udfs.core import scan as scans
from comi_sql.udfs.core.gathering import LIMITS

SIZE = genes_per_row_group(100_000)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """More samples than genes, in the row groups of the largest cohorts."""
    cohort, folder = simulate_cohort(6000, 200, 1, 80 * SIZE), tmp_path_factory.mktemp("wide")
    with mock.patch("comi_sql.importing.cohort.assay.genes_per_row_group", return_value=SIZE):
        tables = {"samples": cohort.samples, "clinical": cohort.clinical}
        comi_sql.import_cohort(folder, "W", cohort.expression, unit="counts", **tables)
    return comi_sql.connect(folder)


@pytest.fixture
def cramped(wide):
    """With less memory than the cohort's values take."""
    wide.execute("SET memory_limit = '100MB'; SET temp_directory = ''; SET threads = 1")
    yield wide
    wide.execute("RESET memory_limit; RESET threads")


def test_a_query_that_holds_the_values_does_not_fit(cramped):
    refuses(cramped, 'SELECT len(list("values")) FROM gene_vectors', "Out of Memory")


@pytest.mark.parametrize(
    "query",
    [
        "FROM expression",
        "FROM expression WHERE cohort = 'W' AND value > 5",
        "FROM comi_symbols('W', sigma := 1)",
        "FROM strata('W')",
        "FROM strata",
        "FROM expression JOIN patients USING (cohort, patient)",
    ],
)
def test_values_stream_through_joins(cramped, query):
    assert len(rows(cramped, f"{query} LIMIT 5")) == 5


def test_a_scan_takes_one_row_group_at_a_time(wide):
    with udf_batches() as batches:
        rows(wide, "FROM comi_scores('W')")
    sizes = [size for udf, size in batches if udf.is_scan]
    assert (sum(sizes), max(sizes)) == (
        genes_to_read(wide, comparison_design, "W", "coding"),
        SIZE,
    )


@pytest.mark.parametrize(
    ("aggregate", "scan"),
    [
        ("comi_score(x, x > 9, 1)", "comi_scores"),
        ("logrank_test(x, 1, x > 9)", "survival_scan"),
        ("km_curve(x, 1)", "kaplan_meier"),
        ("cox_fit(x, 1, x % 7)", "cox_scan"),
    ],
)
def test_an_aggregate_of_too_many_rows_names_the_scan(bare, aggregate, scan):
    query = f"SELECT {aggregate}, {aggregate} FROM range({{}}) AS t(x)"
    bare.execute(f"PREPARE again AS {query.format(5000)}")
    with mock.patch.dict(LIMITS, {name: (5000, own) for name, (_, own) in LIMITS.items()}):
        assert rows(bare, "EXECUTE again") == rows(bare, "EXECUTE again")
        refuses(bare, query.format(5001), f"up to 5,000 in a query. For a whole cohort, use {scan}")


@pytest.mark.parametrize("scan", ["cox_scan", "bimodality", "comi_significance"])
def test_a_batch_of_many_values_is_computed_in_parts(con, scan):
    query = f"FROM {scan}('B') ORDER BY ALL"
    whole = rows(con, query)
    with (
        mock.patch.object(scans, "_MOST_VALUES", 1000),
        mock.patch.object(scans, "select_genes", wraps=scans.select_genes) as selecting,
    ):
        assert rows(con, query) == whole
    assert max(len(call.args[1].checksum) for call in selecting.mock_calls) == 8
