"""Tables and objects that Stata, SPSS, R and scanpy saved, and codes for missing values."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import FIXTURES, column, rows
from test_lab_files import read

import comi_sql

OBJECTS = FIXTURES / "objects"
TWO = "gene a b\n TP53 1 2"


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_stata_and_spss_give_labels_and_declared_missing_values(lab, ending):
    table = pd.DataFrame(
        {"patient": ["a", "b"], "OS_MONTHS": [5.5, 9], "OS_STATUS": [2, 1], "grade": [2, 9]}
    )
    labels, path = {"OS_STATUS": {1: "Alive", 2: "Dead"}}, lab.folder / f"c.{ending}"
    if ending == "sav":
        pyreadstat.write_sav(
            table, path, variable_value_labels=labels, missing_ranges={"grade": [9]}
        )
    else:
        pyreadstat.write_dta(table.assign(grade=[2, None]), path, variable_value_labels=labels)
    con = lab.load(TWO, clinical=path)
    assert rows(
        con, "SELECT months, event, grade FROM survival NATURAL JOIN patients ORDER BY patient"
    ) == [(5.5, 1, 2), (9, 0, None)]
    path.write_bytes(path.read_bytes()[:200])
    lab.refuses("cut off or damaged", TWO, clinical=path)


def test_an_r_data_frame_with_a_surv_and_a_list_of_gene_sets(lab):
    con = lab.load(TWO, clinical=OBJECTS / "patients.rds", time_unit="months")
    query = "SELECT months, event, sex, age FROM survival NATURAL JOIN patients ORDER BY patient"
    assert rows(con, query) == [(5, 1, "F", 61), (9, 0, None, 70)]
    assert "sets: 2 gene sets, 3 genes" in comi_sql.annotate(lab.study, OBJECTS / "sets.rds")


def test_an_experiment_imports_whatever_else_it_holds(lab):
    con = lab.load(OBJECTS / "odd.rds", time_unit="months")
    assert column(con, "SELECT batch FROM samples ORDER BY sample") == ["x", "x", "x", "y"]
    assert rows(con, "SELECT patient, months, event FROM survival") == [("A", 5, 1), ("B", 9, 0)]
    assert column(con, "SELECT value FROM expression WHERE gene = 'TP53' ORDER BY sample") == [
        10,
        11,
        12,
        13,
    ]
    assert "hold lists, and were not read: 'visits'" in str(lab.report)
    assert read(OBJECTS / "promised.rds", lab.folder)[1]["ENSG00000141510"]["S4"] == 13


def test_tximports_list_has_tpm_and_counts_that_allow_for_length(lab):
    path, myc = OBJECTS / "tximport.rds", "ENSG00000136997"
    assert read(path, lab.folder, unit="tpm")[1][myc]["S4"] == 5e5
    assert read(path, lab.folder, value_column="counts")[1][myc] == {
        "S1": 500,
        "S2": 500,
        "S3": 250,
        "S4": 250,
    }
    counts = read(path, lab.folder)[1]
    shares = [counts[myc][s] / counts["ENSG00000141510"][s] for s in ("S1", "S4")]
    assert shares == pytest.approx([3.75, 3.75])
    lab.refuses("no matrix of tpm, only 'counts'", OBJECTS / "edger.rds", unit="tpm")


@pytest.mark.parametrize("name", ["{}.sf", "{}.tsv"])
def test_a_gene_that_only_switches_its_transcript_keeps_its_share(lab, name):
    header = (
        "Name\tLength\tEffectiveLength\tNumReads"
        if ".sf" in name
        else "target_id\tlength\teff_length\test_counts"
    )
    for sample, (long, short) in {"a": (200, 0), "b": (0, 50)}.items():
        lines = f"{header}\nT1\t9\t2000\t{long}\nT2\t9\t500\t{short}\nT3\t9\t1000\t100\n"
        folder = lab.write(f"q/{name.format(sample)}", lines).parent
    table = lab.write("t.csv", "T1,MYC\nT2,MYC\nT3,TP53\n")
    counts = read(folder, lab.folder, tx2gene=table)[1]
    assert [counts["MYC"][s] / counts["TP53"][s] for s in "ab"] == pytest.approx([1.25, 1.25])
    assert counts["MYC"]["b"] + counts["TP53"]["b"] == pytest.approx(150)
    plain = read(folder, lab.folder, tx2gene=table, value_column=header.split()[-1])[1]
    assert plain["MYC"] == {"a": 200, "b": 50}


@pytest.mark.parametrize("options", [{"unit": "tpm"}, {"unit": "tpm", "logged": True}])
def test_scanpys_natural_logarithms(lab, options):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(np.log1p([[100.0, 5], [400, 5]]), uns={"log1p": {}})
    data.var_names, data.obs_names = ["TP53", "MYC"], ["a", "b"]
    data.write_h5ad(lab.folder / "a.h5ad")
    con = lab.load(lab.folder / "a.h5ad", **options)
    assert column(
        con, "SELECT value FROM expression WHERE gene = 'TP53' ORDER BY sample"
    ) == pytest.approx([100, 400], rel=1e-5)


def test_codes_for_missing_values_are_missing_and_real_values_stay(lab):
    clinical = """patient age size psa change grade er  country OS_MONTHS OS_STATUS
        a 999 -99 2   -9  .  UNK NI 999  1
        b 61  2.5 4   -3  G1 NI  UK 12   9
        c 99  1   9   5   G2 pos UK -Inf 1
        d 70  3   300 1   .a neg NI 30   0
        e 45  2   999 0   G1 #REF! UK 20 1"""
    con = lab.load("gene a b c d e\n X 1 2 3 4 5", clinical=clinical)
    query = "SELECT age, size, psa, change, grade, er, country FROM patients ORDER BY patient"
    assert rows(con, query) == [
        (None, None, 2, -9, None, None, "NI"),
        (61, 2.5, 4, -3, "G1", None, "UK"),
        (99, 1, 9, 5, "G2", "pos", "UK"),
        (70, 3, 300, 1, None, "neg", "NI"),
        (45, 2, 999, 0, "G1", None, "UK"),
    ]
    assert rows(con, "SELECT patient, months, event FROM survival") == [("d", 30, 0), ("e", 20, 1)]
    assert "In column 'age', '999' (1) stands for a missing value." in str(lab.report)


def test_a_sheet_with_a_row_for_each_lane(lab):
    con = lab.load(TWO, samples="sample fastq arm\n a a1 x\n a a2 x\n b b1 y")
    assert rows(con, "SELECT fastq, arm FROM samples ORDER BY sample") == [(None, "x"), ("b1", "y")]


def test_a_normal_that_is_named_after_its_tumor_stops_the_import(lab):
    lab.refuses("'C3N-2.N' may be a normal", "gene C3N-1 C3N-2 C3N-2.N\n X 1 2 3")
