"""Which samples are analysed, and as what."""

import numpy as np
import polars as pl
import pytest
from helpers import column, refuses, rows, value

KEPT = "SELECT sample, patient, state FROM samples ORDER BY ALL"
LEFT_OUT = "SELECT id, reason FROM exclusions WHERE kind = 'sample' ORDER BY ALL"


def matrix(*samples):
    return f"gene {' '.join(samples)}\n G {' '.join(str(50 + i) for i in range(len(samples)))}"


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("TCGA-AA-0001-01A", "TCGA-AA-0001-01B"),
        ("TCGA-AA-0001-01A", "TCGA-AA-0001-01A.1"),
        ("TCGA.AA.0001.01", "TCGA.AA.0001.01.1"),
        ("tcga-aa-0001-01a", "TCGA-AA-0001-01B"),
        ("S1", "S1.1"),
    ],
)
def test_a_patient_counts_once_whatever_the_column_order(lab, first, second, step):
    con = lab.load(
        f"gene {' '.join([first, second][::step])}\n G {' '.join('28'[::step])}",
        all_tumors=first == "S1",
    )
    query = "SELECT sample, state, value FROM expression ORDER BY value"
    assert rows(con, query) == [(first, "tumor", 2), (second, "repeat", 8)]
    assert value(con, "SELECT tumors FROM cohorts") == 1
    assert rows(con, LEFT_OUT) == [(second, "the patient has another sample of this state")]


@pytest.mark.parametrize("numbers", ["2 8", "8 2"])
def test_of_a_repeated_header_the_higher_total_is_kept(lab, numbers):
    con = lab.load(f"gene TCGA-AA-0001-01A TCGA-AA-0001-01A\n G {numbers}")
    assert rows(con, "SELECT sample, state, value FROM expression ORDER BY sample") == [
        ("TCGA-AA-0001-01A", "tumor", 8),
        ("TCGA-AA-0001-01A.1", "repeat", 2),
    ]
    assert len(rows(con, LEFT_OUT)) == 1


def test_barcodes_in_any_spelling_join_the_clinical_rows(lab):
    con = lab.load(
        matrix(
            "TCGA-AA-0001-01A-11R-A41C-07",
            "TCGA.AA.0002.01A",
            "tcga-aa-0003-01",
            "TCGA-AA-0001-11A",
            "TCGA-AA-0004-11A",
        ),
        clinical="patient OS_MONTHS OS_STATUS\n"
        + "".join(f"TCGA-AA-000{i} {i} 1\n" for i in range(1, 5)),
    )
    assert column(con, "SELECT months FROM survival ORDER BY patient") == [1, 2, 3]
    assert lab.report.samples == {"tumor": 3, "normal": 2}
    assert value(con, "SELECT n FROM survival_scan") == 3


def test_barcode_types_give_the_states(lab):
    types = ["01", "03", "09", "02", "04", "05", "06", "07", "10", "11", "14", "20"]
    con = lab.load(matrix(*(f"TCGA-AA-00{code}-{code}" for code in types)))
    counts = {"tumor": 4, "normal": 1, "recurrent": 2, "metastatic": 2, "other_normal": 2}
    assert lab.report.samples == counts
    assert rows(con, LEFT_OUT) == [("TCGA-AA-0020-20", "no tumor or normal state")]


def test_tumor_states_widen_to_one_sample_a_patient_primary_first(lab):
    samples = matrix("TCGA-AA-0001-06", "TCGA-AA-0001-01", "TCGA-AA-0002-06", "TCGA-AA-0003-02")
    query = "SELECT sample, original_state FROM samples WHERE state = 'tumor' ORDER BY ALL"
    assert rows(lab.load(samples), query) == [("TCGA-AA-0001-01", "tumor")]
    assert "--tumor-states" in str(lab.report)
    assert rows(lab.load(samples, tumor_states="tumor,metastatic"), query) == [
        ("TCGA-AA-0001-01", "tumor"),
        ("TCGA-AA-0002-06", "metastatic"),
    ]
    lab.refuses("--tumor-states takes", samples, tumor_states=["normal"])


@pytest.mark.parametrize("title", ["state", "Tissue type"])
def test_state_words_in_any_spelling(lab, title):
    words = ["Tumor", "tumour", "Primary Tumor", "Solid Tissue Normal", "normal ", ""]
    table = f"sample,{title}\n" + "".join(f"s{i},{word}\n" for i, word in enumerate(words))
    con = lab.load(matrix(*(f"s{i}" for i in range(7))), samples=lab.write("samples.csv", table))
    assert lab.report.samples == {"tumor": 3, "normal": 2}
    assert rows(con, LEFT_OUT) == [
        ("s5", "no tumor or normal state"),
        ("s6", "not in the sample table"),
    ]


@pytest.mark.parametrize("title", ["state", "tissue"])
@pytest.mark.parametrize("word", ["biopsy", "non-metastatic", "tumor-free", "peri-tumor"])
def test_an_unknown_state_names_the_option_that_maps_it(lab, title, word):
    table = f"sample {title}\n a tumor\n b {word}"
    lab.refuses(f"line 3.*--state '{word}=STATE'", matrix("a", "b"), samples=table)
    con = lab.load(matrix("a", "b"), samples=table, states={word.upper(): "normal"})
    assert rows(con, KEPT) == [("a", "a", "tumor"), ("b", "b", "normal")]
    con = lab.load(matrix("a", "b"), samples=table, states={word: "exclude"})
    assert rows(con, LEFT_OUT) == [("b", "left out by --state")]


def test_two_columns_of_states_that_disagree_need_the_option(lab):
    table = "sample site call\n a tumor normal\n b normal tumor"
    lab.refuses("--state-column", matrix("a", "b"), samples=table)
    con = lab.load(matrix("a", "b"), samples=table, state_column="CALL")
    assert column(con, "SELECT state FROM samples") == ["normal", "tumor"]


def test_a_labs_table_with_no_state_is_compared_by_its_own_column(lab):
    con = lab.load(
        "gene a b c d\n G 3 3 7 31",
        samples="sample condition dose\na control 0\n b control 0\n c treated 2.5\n d treated 2.5",
    )
    assert "of an experiment" in str(lab.report)
    for groups in (
        "'condition', control := 'control', target := 'treated'",
        "'dose', control := 0, target := 2.50",
    ):
        assert value(con, f"SELECT log2_fc FROM comi_scores('C', group_by := {groups})") == 2
    refuses(con, "FROM comi_scores('C')", "group_by")


def test_a_sample_table_links_samples_to_patients_and_may_hold_survival(lab):
    table = "sample patient state OS_MONTHS OS_STATUS\n"
    table += "a P1 tumor 5 1\n b P1 normal 5 1\n c P2 tumor 9 0"
    for role in ("samples", "clinical"):
        con = lab.load(matrix("a", "b", "c"), **{role: table})
        assert rows(con, KEPT) == [
            ("a", "P1", "tumor"),
            ("b", "P1", "normal"),
            ("c", "P2", "tumor"),
        ]
        assert rows(con, "SELECT patient, months, event FROM survival") == [
            ("P1", 5, 1),
            ("P2", 9, 0),
        ]


def test_ids_that_r_changed_match_only_where_it_is_certain(lab):
    con = lab.load(matrix("X1.a", "s.2", "s-2"), samples="sample state\n 1-A tumor\n s-2 normal")
    assert rows(con, KEPT) == [("X1.a", "X1.a", "tumor"), ("s-2", "s-2", "normal")]
    assert rows(con, LEFT_OUT) == [("s.2", "not in the sample table")]


def test_a_sample_table_that_does_not_fit_is_refused(lab):
    lab.refuses("'a'.*'x'", matrix("a", "b"), samples="sample state\n x tumor")
    lab.refuses("line 3.*also on line 2", matrix("a"), samples="sample state\n a tumor\n a normal")
    lab.refuses("no sample or clinical table has a column 'kind'", matrix("a"), state_column="kind")


def test_a_column_with_no_value_does_not_displace_the_patients_other_sample(lab):
    con = lab.load("gene TCGA-AA-0001-01A TCGA-AA-0001-01B\n G NA 50")
    assert rows(con, LEFT_OUT) == [("TCGA-AA-0001-01A", "no values")]
    assert column(con, "SELECT value FROM expression") == [50]


@pytest.mark.parametrize(
    "cells",
    [
        "cause cancer non-cancer _ _",
        "first_event metastasis recurrence metastasis recurrence",
        "treatment T control T control",
        "comorbidity cancer diabetes asthma cancer",
    ],
)
def test_other_columns_are_not_taken_for_states(lab, cells):
    table = "".join(f"{a} {b}\n" for a, b in zip(["sample", *"abcd"], cells.split(), strict=True))
    lab.load(matrix(*"abcd"), samples=table)
    assert lab.report.samples == {"sample": 4}


def test_a_clinical_table_does_not_drop_the_samples_that_it_lacks(lab):
    lab.load(matrix(*"abcd"), clinical="sample age\n a 50")
    assert lab.report.samples == {"sample": 4}


def test_a_row_for_one_vial_says_nothing_of_another(lab):
    con = lab.load(
        matrix("TCGA-AA-0001-01A", "TCGA-AA-0001-01B"), samples="sample state\n TCGA-AA-0001-01B _"
    )
    assert column(con, "SELECT sample FROM samples") == ["TCGA-AA-0001-01A"]


def test_options_take_effect_or_are_refused(lab):
    lab.load(matrix("a", "b"), clinical="id kind\n a tumor\n b normal", state_column="kind")
    assert lab.report.samples == {"tumor": 1, "normal": 1}
    lab.load(matrix("TCGA-AA-0001-01", "TCGA-AA-0001-06"), states={"metastatic": "exclude"})
    assert lab.report.samples == {"tumor": 1}
    table = "sample state\n a tumor"
    lab.refuses("no column 'rnaid'", matrix("a"), samples=table, sample_column="rnaid")
    lab.refuses("--state maps 'biopsy'", matrix("a"), samples=table, states={"biopsy": "tumor"})
    lab.refuses("no option 'state'", matrix("a"), state=["a=tumor"])
    lab.refuses("could be in 'No', 'ID'", matrix("1", "2"), samples="No ID\n 1 2\n 2 1")


BLOOD = "gene {} {} {} {} {} {}\n EPCAM 160 0 150 170 0 160"


def test_blood_does_not_displace_normal_tissue(lab):
    names = [f"TCGA-AA-000{patient}-{kind}A" for patient in (1, 2) for kind in ("01", "10", "11")]
    words = ["Primary Tumor", "Blood Derived Normal", "Solid Tissue Normal"] * 2
    table = pl.DataFrame({"sample": list("abcdef"), "patient": list("xxxyyy"), "type": words})
    for samples, options in ((names, {}), ("abcdef", {"samples": table})):
        con = lab.load(BLOOD.format(*samples), **options)
        assert value(con, "SELECT log2_fc FROM differential_expression") == pytest.approx(
            np.log2(161 * 171 / 151 / 161) / 2
        )


def test_blood_is_the_normal_of_a_cohort_that_has_no_other(lab):
    lab.load(matrix("TCGA-AA-0001-03", "TCGA-AA-0001-10", "TCGA-AA-0002-14"))
    assert lab.report.samples == {"tumor": 1, "normal": 2}


@pytest.mark.parametrize(
    ("title", "normal", "tumor"),
    [
        ("tissue", "Normal", "HCC"),
        ("diagnosis", "Adjacent normal", "LUAD"),
        ("x", "NAT", "ccRCC"),
        ("histology", "benign", "malignant"),
        ("source", "non-malignant liver", "carcinoma"),
        ("group", "para-cancerous", "ESCC"),
        ("tissue", "Normal", "High-grade serous"),
        ("tissue", "Normal skin", "Basal cell carcinoma"),
        ("type", "Adjacent normal", "Luminal A"),
        ("group", "Healthy", "IDH mutant"),
        ("group", "Control", "HCC"),
        ("group", "NT", "adenocarcinoma"),
        ("label", "Normal1", "HCC1"),
    ],
)
def test_a_word_that_may_mean_normal_is_asked_about(lab, title, normal, tumor):
    table = pl.DataFrame({"sample": list("abcd"), title: [normal, tumor] * 2})
    lab.refuses(
        f"'{normal}' may mean normal.*--state '{tumor}=tumor'", matrix(*"abcd"), samples=table
    )
    con = lab.load(matrix(*"abcd"), samples=table, states={normal: "normal", tumor: "tumor"})
    assert column(con, "SELECT sample FROM samples WHERE state = 'tumor'") == ["b", "d"]
    lab.load(matrix(*"abcd"), samples=table, all_tumors=True)
    assert lab.report.samples == {"tumor": 4}


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("result", ["Normal", "LumA", "Basal"]),
        ("result", ["normal", "high", "low"]),
        ("condition", ["control", "treated", "x"]),
        ("afp", ["normal", ">400", "normal"]),
        ("karyotype", ["Normal", "t(8;21)", "inv(16)"]),
        ("stage", ["T1 N0", "T2 N1", "T2 N0"]),
        ("first_event", ["New primary", "Recurrence", "Metastasis"]),
    ],
)
def test_normal_in_another_sense_is_not_asked_about(lab, title, cells):
    lab.load(matrix(*"abc"), samples=pl.DataFrame({"sample": list("abc"), title: cells}))
    assert lab.report.samples == {"sample": 3}


@pytest.mark.parametrize("samples", [None, "sample batch\n a 1\n b 1\n c 2"])
def test_states_in_a_clinical_table_are_asked_about(lab, samples):
    options = {"samples": samples, "clinical": "patient kind\n a Normal\n b Tumor\n c Tumor"}
    lab.refuses("'Normal' may mean normal.*--state-column 'kind'", matrix(*"abc"), **options)
    lab.load(matrix(*"abc"), state_column="kind", **options)
    assert lab.report.samples == {"tumor": 2, "normal": 1}


@pytest.mark.parametrize(
    "names",
    [("P1_N", "P1_T"), ("Normal1", "HCC1"), ("1N", "1T"), ("Control_1", "Tumor_1"), ("N1", "HCC1")],
)
def test_samples_named_as_normals_do_not_count_as_tumors(lab, names):
    lab.refuses(f"'{names[0]}' may be a normal.*--all-tumors", matrix(*names))


VISITS = "sample patient visit\n" + "".join(
    f"{patient}_{visit} {patient} {visit}\n" for patient in "xyz" for visit in ("post", "pre")
)
BEFORE_AND_AFTER = "gene x_post x_pre y_post y_pre z_post z_pre\n G 63 15 255 31 255 127"


def test_several_samples_of_a_patient_need_states(lab):
    follow_up, message = (
        "patient OS_MONTHS OS_STATUS\n x 3 1",
        "Patient 'x' has several samples.*--state-column",
    )
    lab.refuses(message, BEFORE_AND_AFTER, samples=VISITS, clinical=follow_up)
    lab.load(BEFORE_AND_AFTER, samples=VISITS)
    lab.refuses(message, clinical=follow_up)
    lab.refuses("states already", matrix("TCGA-AA-0001-01"), all_tumors=True)


@pytest.mark.parametrize(
    "options",
    [
        {"all_tumors": True},
        {"state_column": "visit", "states": {"pre": "tumor", "post": "recurrent"}},
    ],
)
@pytest.mark.parametrize("paired", [False, True])
def test_a_patient_counts_once_in_each_group(lab, options, paired):
    expression = BEFORE_AND_AFTER.replace("\n", " z_pre2\n") + " 9000"
    con = lab.load(expression, samples=VISITS + "z_pre2 z pre", **options)
    query = """SELECT log2_fc, n_control, n_target
        FROM differential_expression('C', ?, group_by := 'visit', control := 'pre', target := 'post')"""
    assert rows(con, query, paired) == [(pytest.approx(2), 3, 3)]
    assert rows(con, "SELECT samples, tumors FROM cohorts") == [(7, 3)]
