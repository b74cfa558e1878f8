"""What holds for every view and macro: help, guards, pruning and repeatability."""

import shutil
from collections import Counter, defaultdict

import pyarrow.parquet as pq
import pytest
from calls import ANALYSES, call
from helpers import column, frame, genes_scanned, genes_to_read, refuses, rows, udf_batches, value
from polars.testing import assert_frame_equal

import comi_sql
from comi_sql.design.groups import comparison_design
from comi_sql.engine.catalog import public_entries
from comi_sql.simulate import simulate_cohort, write_gene_sets
from comi_sql.udfs.bimodality import bimodality_designs
from comi_sql.udfs.comi import all_genes_comparison_design
from comi_sql.udfs.core.rows import Scan

WITH_VIEWS = [n for n, each in ANALYSES.items() if each.has_view and "cohort" in each.meanings]
# Each with its design, and its universe.
SCANS = {
    name: (analysis.rows.design, "expressed")
    for name, analysis in ANALYSES.items()
    if isinstance(analysis.rows, Scan) and analysis.has_view
} | {
    "comi_scores": (comparison_design, "coding"),
    "comi_symbols": (all_genes_comparison_design, "coding"),
    "bimodality": (bimodality_designs, "expressed"),
    "strata": (bimodality_designs, "expressed"),
    "gene_rankings": (comparison_design, "coding"),
}


@pytest.mark.parametrize("item", public_entries(), ids=lambda item: f"{item.kind} {item.name}")
def test_every_public_name_has_help_with_an_example_that_runs(con, item):
    query = "SELECT description, example FROM comi_help WHERE name = ? AND kind = ?"
    ((description, example),) = rows(con, query, item.name, item.kind)
    assert description
    assert item.name in example
    assert rows(con, example) or item.name == "exclusions"


def test_help_lists_all_that_a_connection_has(con):
    made = """SELECT view_name FROM duckdb_views() WHERE NOT internal
        UNION SELECT function_name FROM duckdb_functions() WHERE NOT internal"""
    public = {name for name in column(con, made) if not name.startswith("_")}
    assert public == set(column(con, "SELECT name FROM comi_help"))


def test_a_parameter_has_one_default_in_all_table_macros():
    defaults = defaultdict(set)
    for analysis in ANALYSES.values():
        for name, default in analysis.defaults.items():
            defaults[name].add(default)
    # The paper looks at 10 genes in one place, and ranks coding genes alone. Where a split is
    # the analysis itself, it has a default. SAM's shuffles are asked for. A signature is of
    # survival, and the lasso has the usual ten folds. A summary is of any number of cohorts. The
    # lasso finds its own size.
    assert {name for name, found in defaults.items() if len(found) > 1} == {
        "top",
        "universe",
        "split",
        "method",
        "permutations",
        "folds",
        "group_by",
        "cohort_names",
        "size",
    }


@pytest.mark.parametrize("name", ANALYSES)
def test_every_macro_names_a_wrong_cohort_patient_or_assay(con, name):
    refuses(con, call(name, "'a'"), "(no cohort 'a'. The cohorts are:|two or more of) 'A', 'B'")
    refuses(con, call(name, subset="['nobody']"), "lacks: 'nobody'")
    refuses(con, call(name, assay="'rna'"), "(no|cannot take) assay 'rna'")


@pytest.mark.parametrize(
    ("cohort", "subset", "message"),
    [
        ("NULL", "all_patients()", "NULL"),
        ("'A'", "[]", "subset is empty"),
        ("'A'", "(SELECT list(patient) FROM patients WHERE false)", "subset is empty"),
        ("'A'", "['S1-P00001', 'nobody']", "lacks: 'nobody'"),
        ("'A'", "['S2-P00001']", "subset"),
    ],
)
def test_the_resolver_refuses_wrong_cohorts_and_subsets(con, cohort, subset, message):
    refuses(con, call("cox_scan", cohort, subset=subset), message)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("comi_scores('NO_NORMALS')", "no sample whose state is 'normal'. The values are: 'tumor'"),
        ("comi_scores('A', group_by := 'colour')", "no column 'colour'.*'age'"),
        ("comi_scores('A', group_by := 'sex')", "Say which values of sex.*'Female', 'Male'"),
        ("comi_scores('A', control := 'Tumor')", "must be different values"),
        ("comi_scores('A', sigma := -1)", "sigma must be above 0"),
        ("bimodality('SMALL')", "12 tumors to screen, and min_sample_size asks for 50"),
        ("bimodality('A', use_log := 'ln')", "use_log must be one of .*'both'"),
        ("bimodal_genes('A', threshold_up := 10)", "threshold_up must be from 0 to 1"),
        ("bimodal_survival('NO_SURVIVAL')", "no survival data"),
        ("bimodal_survival('A', endpoint := 'PFS')", "no endpoint 'PFS'. The endpoints are: 'OS'"),
        ("survival_scan('NO_SURVIVAL')", "no survival data"),
        ("survival_scan('A', split := 'mean')", "split must be"),
        ("survival_scan('A', horizon := 0)", "horizon must be above 0"),
        ("kaplan_meier('A', 'up1')", "no gene 'up1'.*nearest are: .*'UP1\\d'"),
        ("cox_scan('A', universe := 'some')", "universe must be one of 'coding', .*not 'some'"),
        ("pathway_enrichment('A', max_q := 5)", "max_q must be from 0 to 1"),
        ("kaplan_meier('A', NULL)", "no gene NULL"),
        ("kaplan_meier('A', 'UP01', split := 'mode')", "not a confirmed bimodal gene"),
        ("kaplan_meier('A', 'UP01', split := 'mean')", "split must be"),
        ("kaplan_meier('NO_SURVIVAL', 'UP01')", "no survival data"),
        ("density('A', 'TP53')", "no gene 'TP53'"),
        ("density('A', 'UP01', use_log := 'none', min_expression := 1e9)", "Fewer than 2"),
        ("bimodality('A', use_log := true)", "use_log must be one of"),
        ("comi_scores(all_cohorts(), group_by := 'sexx')", "no column 'sexx'"),
        ("comi_scores(all_cohorts(), group_by := 'sex', control := 'F', target := 'Male')", "'F'"),
        ("survival_scan(all_cohorts(), endpoint := 'XX')", "no endpoint 'XX'"),
        ("differential_expression('NO_NORMALS')", "no sample whose state is 'normal'"),
        ("differential_expression('A', permutations := 1e6)", "permutations must be"),
        (
            "differential_expression('A', true, group_by := 'sex', control := 'Male', target := 'Female')",
            "cannot be paired",
        ),
        (
            "gene_rankings('A', methods := ['comi', 'limma'])",
            "methods must be one of .*'t_test'.*not 'limma'",
        ),
        ("signature('A', method := 'limma')", "method must be one of"),
        ("signature('A', genes := ['UP01', 'TP53'])", "has no gene 'TP53'"),
        ("signature('A', genes := [])", "genes is empty"),
        ("signature('A', genes := NULL)", "genes is empty"),
        ("signature('A', size := 0)", "size must be a whole number"),
        (
            "signature_clusters('SMALL', clusters := 13)",
            r"more clusters \(13\) than patients \(12\)",
        ),
        ("signature_clusters('A', linkage := 'best')", "linkage must be one of"),
        ("cluster_survival('NO_SURVIVAL')", "no survival data"),
        ("ranking_precision('A', 'cancer')", "no gene set 'cancer'.*'cancer-related'"),
        ("ranking_precision('A', 'cancer-related', cutoffs := [])", "cutoffs is empty"),
        ("specificity_odds('A', 'cancer-related', collection := 'x')", "in collection 'x'"),
        ("pathway_enrichment('A', collection := 'x')", "no collection 'x'.*'simulated'"),
        ("pathway_enrichment('A', min_size := 5000)", "No gene set matches 5000 genes"),
        ("cox_scan('A', adjust_for := ['age', 'colour'])", "no column 'colour'.*'age'"),
        ("cox_scan('A', stratify_by := 'colour')", "no column 'colour'"),
        ("cox_scan('NO_SURVIVAL')", "no survival data"),
        ("cox_model('A', 'TP53')", "no gene 'TP53'"),
        ("bimodal_survival('A', adjust_for := ['colour'])", "no column 'colour'"),
        ("biomarkers('A', adjust_for := ['colour'])", "no column 'colour'"),
        ("biomarkers('A', endpoint := 'PFS')", "no endpoint 'PFS'"),
        ("gene_summary('TP53')", "no gene 'TP53'"),
        ("gene_summary('UP01', adjust_for := ['colour'])", "no column 'colour'"),
        ("bimodal_recurrence(['A', 'Z'])", "two or more of 'A', 'B'"),
        ("signature_scores('A', ['TP53'])", "none of the genes 'TP53'"),
        ("signature_scores('A', ['UP01', 'UP02'], [1])", "one number for each"),
        ("signature_scores('A', ['UP01', 'up01'])", "twice"),
        ("signature_validation('A', 'B', genes := ['UP01', 'UP02', 'up02'])", "'UP02' twice"),
        ("cox_scan('A', stratify_by := ['sex', 'stage'])", "stratify_by must be one name"),
        ("signature_validation('A', 'Z')", "'Z'"),
        ("signature_fit('A', target := 'normal')", "target and control need group_by"),
        ("cis_scan('A', 'copy_number', split := 'quartile')", "no number here for it to cut"),
        ("signature_validation('NO_NORMALS', method := 'comi')", "too few normals"),
        ("signature_validation('A', weights := [1])", "weights needs genes"),
        ("signature_validation('A', 'B', genes := ['TP53'])", "No gene of the signature"),
    ],
)
@pytest.mark.parametrize("form", ["FROM {}", "SELECT count(*) FROM {}"])
def test_a_macro_says_why_it_cannot_answer(con, query, message, form):
    refuses(con, form.format(query), message)


@pytest.mark.parametrize(
    ("view", "lacking"),
    [
        ("comi_scores", {"NO_NORMALS"}),
        ("comi_symbols", {"NO_NORMALS"}),
        ("survival_scan", {"NO_SURVIVAL"}),
        ("bimodality", {"SMALL"}),
        ("bimodal_survival", {"SMALL", "NO_SURVIVAL"}),
    ],
)
def test_a_view_passes_over_cohorts_that_lack_the_data(con, view, lacking):
    cohorts = set(column(con, "SELECT cohort FROM cohorts"))
    assert set(column(con, f"SELECT DISTINCT cohort FROM {view}")) == cohorts - lacking


@pytest.mark.parametrize("name", WITH_VIEWS)
def test_a_view_is_its_macro_for_each_cohort(con, name):
    from_view = frame(con, f"FROM (FROM {name} OFFSET 0) WHERE cohort = 'B' ORDER BY ALL")
    assert from_view.equals(frame(con, f"FROM {name}('B') ORDER BY ALL"))
    assert len(from_view)


@pytest.mark.parametrize("name", [n for n in ANALYSES if "cohort_name" in ANALYSES[n].signature])
def test_a_cohort_filter_computes_that_cohort_alone(con, name):
    alone = genes_scanned(con, call(name))
    assert max(alone, default=0) <= 800 * 6
    if name in WITH_VIEWS:
        assert genes_scanned(con, f"FROM {name} WHERE cohort = 'B'") == alone


@pytest.mark.parametrize("name", ANALYSES)
def test_work_on_a_whole_cohort_is_not_repeated_for_each_gene(con, name):
    with udf_batches() as batches:
        rows(con, call(name))
    given = Counter()
    for udf, size in batches:
        if {"request_key", "design"} & udf.parameters.keys():
            given[udf.name] += size
    assert 0 < max(given.values()) < 100


@pytest.mark.parametrize("name", SCANS)
def test_a_scan_reads_each_gene_that_it_tests_once_and_few_others(con, name):
    design, universe = SCANS[name]
    for query, cohorts in (
        (f"{name}('B')", ["B"]),
        (f"{name} WHERE cohort IN ('A', 'B')", ["A", "B"]),
    ):
        (scanned,) = genes_scanned(con, f"FROM {query}")
        assert scanned == sum(genes_to_read(con, design, cohort, universe) for cohort in cohorts)
        counts = "SELECT count(*) FILTER (is_expressed), count(*) FROM genes WHERE cohort IN ?"
        ((expressed, every),) = rows(con, counts, cohorts)
        most = every if name == "comi_symbols" else 1.05 * expressed
        assert 0.95 * expressed <= scanned / (2 if design is bimodality_designs else 1) <= most


def test_filters_reach_below_the_udfs_and_never_repeat_them(con):
    assert genes_scanned(con, "FROM bimodality('A') WHERE gene = 'UP01' AND use_log = 'none'") == [
        1
    ]
    whole = genes_scanned(con, "FROM bimodality('A')")
    assert genes_scanned(con, "FROM bimodality('A') WHERE n > 9 AND peaks > 1") == whole
    assert genes_scanned(con, "FROM comi_symbols('A') WHERE gene IN ('UP01', 'UP02')") == [2]


@pytest.mark.parametrize(
    "query",
    [
        "FROM expression WHERE cohort = 'A' AND gene = 'UP01'",
        "FROM kaplan_meier('A', 'UP01')",
        "FROM kaplan_meier('A', 'SWITCH1', split := 'mode')",
        "FROM density('A', 'UP01')",
        "FROM signature_scores('A', ['UP01'])",
        "FROM cox_model('A', 'UP01')",
    ],
)
def test_one_gene_reads_one_row_group(con, one_row_group, query):
    assert rows(one_row_group, f"{query} ORDER BY ALL") == rows(con, f"{query} ORDER BY ALL")
    refuses(
        one_row_group,
        query.replace("UP01", "DOWN01").replace("SWITCH1", "DOWN01"),
        "know what type|study is damaged",
    )


@pytest.fixture(scope="module")
def one_row_group(study, tmp_path_factory):
    """The study with every value destroyed, but for cohort A's row group of UP01 and SWITCH1."""
    copy = shutil.copytree(study, tmp_path_factory.mktemp("destroyed") / "study")
    for path in copy.glob("*/*/values/*/*/*"):
        content, file = bytearray(path.read_bytes()), pq.ParquetFile(path)
        for group in range(file.num_row_groups):
            genes = file.read_row_group(group)["gene"].to_pylist()
            if path.parents[1].name != "cohort=A" or "UP01" not in genes:
                chunk = file.metadata.row_group(group).column(file.metadata.num_columns - 1)
                start, size = chunk.data_page_offset, chunk.total_compressed_size
                content[start : start + size] = b"\xff" * size
        path.write_bytes(content)
    return comi_sql.connect(copy)


@pytest.mark.parametrize("name", ANALYSES)
def test_threads_batches_and_sample_order_change_nothing(con, rearranged, name):
    query = f"{call(name)} ORDER BY ALL"
    assert_frame_equal(frame(rearranged, query), frame(con, query), check_exact=True)


@pytest.fixture(scope="module")
def rearranged(tmp_path_factory):
    """Cohort B again, from shuffled files, in batches of 37 genes, on one thread; and cohort A."""
    cohort, folder = simulate_cohort(120, 15, 2, 800), tmp_path_factory.mktemp("rearranged")
    genes, samples, clinical, mutations, steps = (
        t.sample(fraction=1, shuffle=True, seed=0) for t in vars(cohort).values()
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("comi_sql.importing.cohort.assay.genes_per_row_group", lambda samples: 37)
        expression = genes.select("gene", "chromosome", *samples["sample"])
        tables = {"samples": samples, "clinical": clinical, "mutations": mutations}
        comi_sql.import_cohort(folder, "B", expression, unit="counts", **tables)
        comi_sql.import_cohort(folder, "B", assay="copy_number", values=steps)
    other = simulate_cohort(200, 30, 1, 1000)
    tables = {"samples": other.samples, "clinical": other.clinical, "mutations": other.mutations}
    comi_sql.import_cohort(folder, "A", other.expression, unit="counts", **tables)
    gene_sets, systems = write_gene_sets(tmp_path_factory.mktemp("sets"), 800)
    comi_sql.annotate(folder, gene_sets, hierarchy=[systems])
    con = comi_sql.connect(folder)
    con.execute("SET threads = 1")
    return con


def test_a_users_own_names_are_not_captured(con):
    subset = "ARRAY(SELECT patient FROM survival WHERE endpoint = 'OS' AND months > 10)"
    count = value(con, "SELECT count(*) FROM survival WHERE cohort = 'A' AND months > 10")
    query = f"""WITH samples AS (SELECT 1), cohorts AS (SELECT 1)
        SELECT max(n) FROM survival_scan('A', subset := {subset})"""
    assert value(con, query) == count


def test_arguments_may_be_subqueries_and_bound_parameters(con):
    plain = rows(con, "FROM survival_scan('A', horizon := 24) ORDER BY gene")
    assert rows(con, "FROM survival_scan(?, horizon := ?) ORDER BY gene", "A", 24) == plain
    assert (
        rows(con, "FROM survival_scan((SELECT 'A'), horizon := (SELECT 24)) ORDER BY gene") == plain
    )
    best = "(SELECT gene FROM comi_scores('A') WHERE rank = 1)"
    assert rows(con, f"SELECT DISTINCT gene FROM kaplan_meier('A', {best})") == rows(con, best)


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        (
            "cox_scan('A', subset := ?)",
            "patient FROM strata('A') WHERE gene = 'SWITCH1' AND mode = 1",
        ),
        ("comi_scores('A', subset := ?)", "patient FROM signature_clusters('A') WHERE cluster = 1"),
        (
            "signature_validation('A', 'B', genes := ?)",
            "gene FROM cox_scan('A') ORDER BY p_value LIMIT 3",
        ),
        ("signature_scores('B', ?)", "gene FROM signature('A', 3) ORDER BY rank"),
        ("signature_scores('B', ['UP01'], ?)", "beta FROM cox_scan('A') WHERE gene = 'UP01'"),
    ],
)
def test_one_analysis_can_give_another_its_list(con, outer, inner):
    nested = rows(con, f"FROM {outer.replace('?', f'ARRAY(SELECT {inner})')} ORDER BY ALL")
    assert nested == rows(con, f"FROM {outer} ORDER BY ALL", column(con, f"SELECT {inner}")) != []


def test_an_id_that_several_cohorts_have_must_name_its_cohort(lab):
    for cohort, sexes in (("X", "mmmf"), ("Y", "fmfm")):
        patients = "".join(f"\n p{i} {sex} {i + 1} 1" for i, sex in enumerate(sexes))
        clinical = f"patient sex OS_MONTHS OS_STATUS{patients}"
        con = lab.load("gene p0 p1 p2 p3\n G 10 50 20 40", cohort, clinical=clinical)
    query = """SELECT cohort, n FROM survival_scan(
        all_cohorts(), subset := ARRAY(SELECT {} FROM patients WHERE sex = 'm')) ORDER BY cohort"""
    refuses(con, query.format("patient"), "Several cohorts have a patient 'p0'")
    assert rows(con, query.format("cohort || '/' || patient")) == [("X", 3), ("Y", 2)]
