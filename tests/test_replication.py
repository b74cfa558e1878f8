"""Pooled hazard ratios, and the replication of hits."""

import numpy as np
import polars as pl
import pytest
from helpers import column, floats, frame, reference, refuses, rows, value

import comi_sql
from comi_sql.simulate import simulate_cohort

R = reference("replication")
POOLED = ("hazard_ratio", "hr_lower", "hr_upper", "p_value", "i2", "tau2", "heterogeneity_p_value")


@pytest.mark.parametrize(("case", "adjust_for"), [("pooled", []), ("pooled_adjusted", ["age"])])
def test_pooling_matches_metafor(three, case, adjust_for):
    found = frame(three, "FROM meta_scan(['A', 'B', 'C'], ?) ORDER BY gene", adjust_for)
    ours, theirs = floats(found[POOLED]), floats(R[case])
    ours[:, :3], ours[:, 4], theirs[:, 4] = (
        np.log(ours[:, :3]),
        ours[:, 4] / 100,
        theirs[:, 4] / 100,
    )
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert 5 < (found["i2"] > 10).sum() < 35


def test_a_summary_has_the_scans_pooled_estimate(three):
    scan = (
        "SELECT hazard_ratio, hr_lower, p_value, i2 FROM meta_scan(['A', 'C']) WHERE gene = 'G02'"
    )
    summary = """SELECT DISTINCT pooled_hazard_ratio, pooled_hr_lower, pooled_p_value, i2
        FROM gene_summary('G02', cohort_names := ['C', 'A'])"""
    assert floats(rows(three, summary)) == pytest.approx(floats(rows(three, scan)))


def test_a_hit_is_judged_by_the_other_cohorts_alone(three):
    found = frame(three, "FROM replication('A', ['B', 'C'], hits := 40) ORDER BY gene")
    others = frame(three, "FROM meta_scan(['B', 'C']) ORDER BY gene")
    scan = frame(three, "FROM cox_scan('A') ORDER BY gene")
    assert floats(found["test_hazard_ratio", "test_q_value"]) == pytest.approx(
        floats(others["hazard_ratio", "q_value"])
    )
    assert found["q_value"].to_list() == pytest.approx(scan["q_value"].to_list())
    is_alike = (scan["beta"] > 0) == (others["hazard_ratio"] > 1)
    assert (
        found["replicated"].to_list()
        == (is_alike & (others["q_value"] < 0.05) & (scan["p_value"] < 0.05)).to_list()
    )
    hits = column(three, "SELECT gene FROM replication('A', all_cohorts()) ORDER BY gene")
    assert hits == scan.filter(pl.col("q_value") <= 0.05)["gene"].to_list() != []


def test_the_demos_planted_genes_replicate_and_its_noise_does_not(demo):
    query = "SELECT gene, replicated FROM replication('DEMO_A', ['DEMO_B'], hits := 100)"
    verdicts = dict(rows(demo, query))
    assert sum(verdicts[gene] for gene in verdicts if gene.startswith(("RISK", "SWITCH"))) >= 20
    noise = [verdicts[gene] for gene in verdicts if gene.startswith("GENE")]
    assert sum(filter(None, noise)) <= 2 < 50 < len(noise)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Y has the survival of X's kind turned around, and Z only RFS and no age."""
    study = tmp_path_factory.mktemp("mixed") / "study"
    for seed, name in enumerate(("X", "Y", "Z", "AGAIN"), 1):
        cohort = simulate_cohort(150, 0, seed % 3, 400)
        clinical, genes, options = cohort.clinical, cohort.expression, {}
        if name == "Y":
            clinical = clinical.with_columns(OS_MONTHS=125 - pl.col("OS_MONTHS"), OS_STATUS=1)
            genes = genes.filter(pl.col("gene") != "RISK02")
        if name == "Z":
            clinical = clinical.drop("age").rename({"OS_MONTHS": "t", "OS_STATUS": "e"})
            options = {"time": "t", "event": "e", "time_unit": "months", "endpoint": "RFS"}
        tables = {"samples": cohort.samples, "clinical": clinical}
        comi_sql.import_cohort(study, name, genes, unit="counts", **tables, **options)
    return comi_sql.connect(study)


def test_the_other_direction_and_a_missing_gene_are_no_replication(mixed):
    query = "SELECT status, replicated FROM replication('X', 'Y', genes := ['RISK01', 'RISK02'])"
    assert rows(mixed, f"{query} ORDER BY gene") == [("reversed", False), ("not_tested", None)]
    summary = "SELECT cox_status FROM gene_summary('RISK02', cohort_names := ['X', 'Y'])"
    assert column(mixed, summary) == ["ok", "not_measured"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("meta_scan(['X', 'Z'])", r"'Z' has RFS.*endpoint := \['OS', 'RFS'\]"),
        ("replication('X', ['Y', 'Z'])", "endpoints differ"),
        ("meta_scan(['X', 'Z'], endpoint := 'OS')", "cohort 'Z'.*no endpoint 'OS'"),
        ("meta_scan(['X', 'Z'], ['age'], endpoint := ['OS', 'RFS'])", "'Z' has no column 'age'"),
        ("meta_scan(['X', 'Y'], ['gene:RISK02'])", "cohort 'Y'.*no gene 'RISK02'"),
        ("gene_summary('RISK01', ['age'])", "'Z' has no column 'age'"),
        ("meta_scan(['X', 'AGAIN'])", "not independent"),
        ("replication('X', ['AGAIN'])", "not independent"),
        ("replication('X', ['X', 'Y'])", "its own hits"),
        ("replication('X', ['W'])", "no cohort 'W'"),
        ("replication('X', NULL)", "test_cohorts is empty"),
        ("meta_scan(['X'])", "two or more"),
    ],
)
def test_cohorts_that_cannot_be_put_together(mixed, query, message):
    refuses(mixed, f"FROM {query}", message)


def test_a_cohorts_only_endpoint_is_its_default_and_is_named(mixed):
    for scan in ("cox_scan('Z')", "survival_scan WHERE cohort = 'Z' AND", "cox_model('Z', 'UP01')"):
        where = scan if scan.endswith("AND") else f"{scan} WHERE"
        assert value(mixed, f"SELECT DISTINCT endpoint FROM {where} p_value >= 0") == "RFS"
    both = "SELECT DISTINCT endpoint FROM meta_scan(['X', 'Z'], endpoint := ['OS', 'RFS'])"
    assert value(mixed, both) == "mixed"
    summary = (
        "SELECT DISTINCT pooled_p_value, pooled_status FROM gene_summary('UP01', cohort_names := ?)"
    )
    ((p, status),) = rows(mixed, summary, ["X", "Z"])
    assert p is None
    assert "endpoints differ" in status


@pytest.mark.parametrize("sizes", [(30, 200), (80, 80, 25)])
def test_with_survival_shuffled_nothing_is_found_or_replicates(lab, sizes):
    for seed, size in enumerate(sizes):
        cohort = simulate_cohort(size, 0, seed, 3000)
        clinical = cohort.clinical.with_columns(pl.col("patient").shuffle(seed))
        con = lab.load(
            cohort.expression, f"C{seed}", unit="counts", samples=cohort.samples, clinical=clinical
        )
    pooled = frame(con, "FROM meta_scan(all_cohorts())")
    assert 0.02 < (pooled["p_value"] < 0.05).mean() < 0.06
    assert pooled["q_value"].min() > 0.05
    assert column(
        con,
        "SELECT DISTINCT replicated FROM replication('C0', all_cohorts(), 200) WHERE cohorts > 0",
    ) == [False]


def test_the_facts_of_the_real_validation_cohorts(lab, data):
    cohorts = {
        "glioma_Freije": ("survival", "status", "months", "IGFBP2", 1.76),
        "breast_GSE3143": ("time", "event", "months", "BCL2", 0.72),
        "breast_SCANB_GSE96058": (
            "overall_survival_days",
            "overall_survival_event",
            "days",
            "AURKA",
            1.35,
        ),
    }
    for name, (time, event, unit, gene, ratio) in cohorts.items():
        files = [data / f"validation/{name}.{end}" for end in ("expr.tsv.gz", "clinical.tsv")]
        options = {"time": time, "event": event, "time_unit": unit}
        options |= {"patient_column": "title"} if "SCANB" in name else {}
        con = lab.load(files[0], name, unit="log2", clinical=files[1], **options)
        query = "SELECT sd_hazard_ratio FROM gene_summary(?, cohort_names := ?)"
        assert value(con, query, gene, name) == pytest.approx(ratio, abs=0.01)
