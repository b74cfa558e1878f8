"""Arguments that are subqueries, other analyses or columns, and those that are wrong."""

import duckdb
import numpy as np
import pytest
from helpers import cli, column, genes_scanned, refuses, rows, scans, value
from scipy.stats import false_discovery_control

from comi_sql.engine.catalog import analyses
from comi_sql.errors import choices

BEST = "(SELECT gene FROM survival_scan('B') ORDER BY p_value LIMIT 1)"


@pytest.mark.parametrize(
    "call",
    [
        f"kaplan_meier('B', {BEST})",
        f"cox_model('B', {BEST}, ['age'])",
        f"gene_summary({BEST})",
        f"density('B', {BEST})",
        f"signature_scores('B', [{BEST}], [(SELECT 2)])",
        f"bimodal_genes((SELECT 'B' WHERE {BEST} <> ''))",
        f"biomarkers('B', ['gene:' || {BEST}])",
    ],
)
def test_an_analysis_in_an_argument_runs_once(con, call):
    with scans() as counts:
        assert rows(con, f"FROM {call}")
    (once,) = genes_scanned(con, f"SELECT {BEST}")
    assert once in counts
    assert once > 700


@pytest.mark.parametrize(
    ("call", "name", "given"),
    [
        ("kaplan_meier('A', {})", "gene", ["UP01", "RISK01", "stage"]),
        ("cox_model('A', {}, ['sex'])", "term", ["UP01", "RISK01"]),
        ("gene_summary({})", "gene", ["UP01", "SWITCH1"]),
        ("survival_scan('B', horizon := {})", "months", [12, 36]),
        ("comi_scores({})", "cohort", ["A", "B", "SMALL"]),
        ("cox_scan('B', [{}])", "gene", ["age", "sex"]),
        ("differential_expression('B', permutations := {})", "n", [0, 10]),
        ("bimodal_survival('B', {})", "use_log", ["none", "log2p1"]),
        ("cluster_survival('B', {})", "size", [5, 20]),
        ("pathway_enrichment('B', top := {})", "rank", [20, 100]),
        ("signature_validation('B', size := {})", "fold", [2, 3]),
    ],
)
def test_a_column_as_an_argument_gives_each_row_its_own_answer(con, call, name, given):
    """The column is named as one of the analysis's own, which it must not be taken for."""
    table = f"(VALUES {', '.join(f'({own!r})' for own in given)}) AS t({name})"
    query = f"SELECT t.{name}, r.* FROM {table}, {call.format(f't.{name}')} AS r ORDER BY ALL"
    together = rows(con, query)
    for own in given:
        alone = rows(con, f"FROM {call.format(repr(own))} ORDER BY ALL")
        assert [row[1:] for row in together if row[0] == own] == alone != []


def test_a_macro_inside_itself_says_how_to_write_it(con):
    inner = "SELECT gene FROM cox_scan('B') ORDER BY p_value LIMIT 1"
    refuses(con, f"FROM cox_scan('B', ARRAY({inner}))", "Put the inner one in a CTE")
    assert rows(con, f"WITH best AS ({inner}) FROM cox_scan('B', ARRAY(FROM best))")


def test_a_wrong_parameter_is_named(con, study):
    query = "FROM cox_scan('A', subset := ARRAY(SELECT struct_pack(x := 1)), adjust := ['age'])"
    message = "cox_scan has no parameter 'adjust'. Its parameters are: 'adjust_for', "
    for ask in (con.sql, con.execute, con.cursor().sql):
        with pytest.raises(duckdb.BinderException, match=message):
            ask(query)
    assert message in cli("sql", study, query).stderr
    refuses(con, "FROM kaplan_meier('A')", r"do not fit kaplan_meier\(cohort_name, gene_name, ")
    refuses(con, "FROM kaplan_meier('A')", "cannot do without 'cohort_name', 'gene_name'")


def test_choices_lead_with_the_nearest_and_keep_the_short_names():
    names = sorted([f"a_long_clinical_name_{i}" for i in range(90)] + ["sex", "stage", "t_stage"])
    assert choices("stag", names).startswith("'stage', 't_stage', 'sex'")
    assert choices("colour", names).startswith("'sex', 'stage'")


def test_the_released_parameters_keep_their_places():
    """As in 0.2.0, where an argument could be given by its place."""
    modes = (
        "use_log min_expression min_sample_size min_cluster_size threshold_up threshold_down "
        "smooth max_uncertainty"
    )
    groups, signature = "group_by control target subset", "size method genes"
    released = {
        "comi_scores": f"sigma {groups}",
        "differential_expression": f"paired copa_percentile permutations seed {groups}",
        "kaplan_meier": f"gene_name split {modes} endpoint horizon subset",
        "cox_model": "gene_name adjust_for stratify_by endpoint horizon subset",
        "bimodal_survival": f"{modes} adjust_for stratify_by endpoint horizon subset",
        "cluster_survival": f"{signature} clusters linkage endpoint horizon {groups}",
        "ranking_prognosis": f"top alpha endpoint horizon methods {groups}",
        "pathway_enrichment": f"collection top min_size methods {groups}",
        "signature_validation": f"test_cohort {signature} weights folds seed endpoint horizon subset",
    }
    macros = {name: list(analysis.signature) for name, analysis in analyses().items()}
    for name, parameters in released.items():
        assert macros[name][1 : 1 + len(parameters.split())] == parameters.split()


@pytest.mark.parametrize("seed", range(3))
def test_fdr_agrees_with_scipy(bare, seed):
    p = (np.random.default_rng(seed).random(200) ** 3).round(3).tolist()
    found = value(bare, "SELECT fdr(?)", [None, *p])
    assert found[0] is None
    assert found[1:] == pytest.approx(false_discovery_control(p))
    assert column(bare, "SELECT fdr(p) FROM (VALUES ([]), ([0.2])) AS t(p)") == [[], [0.2]]
    refuses(bare, "SELECT fdr([0.1, 2])", "from 0 to 1, but 2")
