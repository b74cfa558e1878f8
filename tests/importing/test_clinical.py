"""Clinical columns: layouts, types, merging and later corrections."""

import datetime

import polars as pl
import pytest
from helpers import column, rows

MATRIX = "gene TCGA-AA-0001-01A TCGA-AA-0002-01A TCGA-AA-0001-11A\n G 50 60 70"
A, B = "TCGA-AA-0001", "TCGA-AA-0002"
PLAIN = f"patient,sex,OS_DAYS,OS_STATUS\n{A},Male,487,1\n{B},Female,974,0\n"
LAYOUTS = {
    "plain": PLAIN,
    "semicolons and capitals": PLAIN.replace(",", ";").replace("patient", "PATIENT ID"),
    "title and blank rows": "Our cohort, as of May\n,,,\n" + PLAIN.replace("\n", "\n\n"),
    "totals": PLAIN + "Total,,1461,2\n",
    "R row names": f'"sex" "OS_DAYS" "OS_STATUS"\n"{A}" "Male" 487 1\n"{B}" "Female" 974 0\n',
    "cBioPortal": "#Patient Identifier\tSex\tMonths\tStatus\n#STRING\tSTRING\tNUMBER\tSTRING\n"
    f"PATIENT_ID\tSEX\tOS_MONTHS\tOS_STATUS\n{A}\tMale\t16\t1:DECEASED\n{B}\tFemale\t32\t0:LIVING\n",
    "Xena": f"sample\tgender\tOS\tOS.time\n{A}-11\t\t1\t487\n{A}-01\tMALE\t1\t487\n{B}-01\tFEMALE\t0\t974\n",
    "GDC": "case_id\tsubmitter_id\tgender\tvital_status\tdays_to_death\tdays_to_last_follow_up\n"
    + f"u1\t{A}\tmale\tDead\t487\t'--\nu2\t{B}\tfemale\tAlive\t'--\t974\n" * 2,
    "GDC with several diagnoses": "cases.submitter_id,demographic.gender,demographic.vital_status,"
    "demographic.days_to_death,diagnoses.days_to_last_follow_up,diagnoses.diagnosis_is_primary_disease\n"
    f"{A},male,Dead,487,,true\n{B},female,Alive,,5,false\n{B},female,Alive,,974,true\n",
    "Firehose": f"Hybridization REF\t{A.lower()}\t{B.lower()}\nComposite Element REF\tvalue\tvalue\n"
    "vital_status\t1\t0\ndays_to_death\t487\tNA\ndays_to_last_followup\tNA\t974\ngender\tmale\tfemale\n",
}
FOLLOW_UP = (
    "SELECT patient, sex, round(months, 9), event FROM patients NATURAL JOIN survival ORDER BY 1"
)


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(lab, name):
    con = lab.load(MATRIX, clinical=lab.write("c.txt", LAYOUTS[name]))
    assert rows(con, FOLLOW_UP) == [(A, "Male", 16, 1), (B, "Female", 32, 0)]


def test_frames_and_workbooks(lab):
    table = pl.read_csv(PLAIN.encode())
    table.write_excel(lab.folder / "c.xlsx")
    for source in (table, table.to_pandas().set_index("patient"), lab.folder / "c.xlsx"):
        assert rows(lab.load(MATRIX, clinical=source), FOLLOW_UP) == [
            (A, "Male", 16, 1),
            (B, "Female", 32, 0),
        ]


def test_columns_get_their_types(lab):
    con = lab.load(
        MATRIX,
        clinical=lab.write(
            "c.csv",
            "patient;n;weight;site;seen;treated;drug;blank;cohort;ajcc_pathologic_stage\n"
            f"{A};3;70,5;02;2020-01-31;TRUE;None;[Not Available];x;Stage IIIB\n"
            f"{B};Unknown;80;14;;false;5-FU;;y;Stage X\n",
        ),
    )
    query = "SELECT n, weight, site, seen, treated, drug, blank, cohort_2, stage FROM patients"
    assert rows(con, query) == [
        (3, 70.5, "02", datetime.date(2020, 1, 31), True, "None", None, "x", "III"),
        (None, 80, "14", None, False, "5-FU", None, "y", None),
    ]


def test_a_column_of_another_type_in_one_cohort_does_not_disturb_the_other(lab):
    lab.load(MATRIX, "A", clinical=f"patient age weight\n {A} 61 70.5")
    con = lab.load(MATRIX, "B", clinical=f"patient AGE weight\n {A} >89 NA")
    query = "SELECT DISTINCT cohort, text, number FROM attributes WHERE name = 'age' ORDER BY 1"
    assert rows(con, query) == [("A", "61", 61), ("B", ">89", None)]
    assert column(con, "SELECT max(weight) FROM patients") == [70.5]


def test_several_rows_make_one_patient(lab):
    con = lab.load(MATRIX, clinical=f"patient age drug dose\n {A} 61 b 1\n {A} 61 a 2")
    assert rows(con, "SELECT age, drug, dose FROM patients WHERE patient = ?", A) == [
        (61, "a; b", None)
    ]


def test_clinical_data_is_added_and_corrected_without_the_expression(lab):
    lab.load(MATRIX)
    expression = {content for name, content in lab.files().items() if "values" in name}
    old = lab.load(clinical=lab.write("c.csv", PLAIN))
    con = lab.load(
        clinical=f"patient SEX age OS_MONTHS OS_STATUS\n {A} Female 50 _ _\n {B} _ 60 40 1"
    )
    assert rows(con, FOLLOW_UP) == [(A, "Female", 16, 1), (B, "Female", 40, 1)]
    assert "replaced earlier values (2) and follow-ups (1)." in str(lab.report)
    assert rows(old, FOLLOW_UP) == [(A, "Male", 16, 1), (B, "Female", 32, 0)]
    assert {content for name, content in lab.files().items() if "values" in name} == expression
    assert column(con, "SELECT file FROM sources") == ["expression.tsv", "c.csv", "clinical.tsv"]

    con = lab.load(clinical=f"patient grade\n {A} 3", replace=True)
    assert rows(con, "FROM patients") == [("C", A, 3), ("C", B, None)]
    assert rows(con, "FROM survival") == []


def test_files_given_together_merge_as_they_do_one_by_one(lab):
    files = [lab.write("1.csv", PLAIN), lab.write("2.csv", f"patient,sex,age\n{B},Male,60.0\n")]
    queries = [
        "FROM patients",
        "FROM survival",
        "FROM attributes",
        "FROM exclusions",
        "FROM cohorts",
    ]
    together = lab.load(MATRIX, clinical=files)
    lab.load(MATRIX, clinical=files[0])
    one_by_one = lab.load(clinical=files[1])
    assert [rows(together, query) for query in queries] == [
        rows(one_by_one, query) for query in queries
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("patient,age\nP1,5\n", f"one has '{A}', the other 'P1'"),
        (f"patient,age,sex\n{A},5,m\n{B},m\n{B},5,m\n", "line 3: 2 cells"),
        (f'patient,note,age\n{A},"5 inch,3\n{B},x,4\n', "line 2: a quotation mark is never closed"),
        ("patient,age\n", "no rows"),
    ],
)
def test_bad_tables_are_refused(lab, content, message):
    lab.refuses(message, MATRIX, clinical=lab.write("c.csv", content))


def test_an_update_needs_its_cohort(lab):
    lab.load(MATRIX)
    lab.refuses("no cohort 'D'", cohort="D", clinical=lab.write("c.csv", PLAIN))
    lab.refuses("Give --expression")


@pytest.mark.parametrize(("title", "months"), [("patient", [10, 20]), ("sample", [20, 10])])
def test_a_columns_name_says_whether_its_numbers_are_samples_or_patients(lab, title, months):
    files = {"expression": "gene 1 2\n G 50 60", "samples": "sample patient\n 1 2\n 2 1"}
    table = " OS_MONTHS OS_STATUS\n 1 10 1\n 2 20 0"
    con = lab.load(**files, clinical=title + table)
    assert column(con, "SELECT months FROM survival ORDER BY patient") == months
    lab.refuses("could hold samples or patients", **files, clinical="id" + table)


def test_a_correction_reaches_the_analyses_or_is_refused(lab):
    lab.load(
        MATRIX,
        samples=f"sample grade\n {A}-01A low",
        clinical=f"patient ajcc_stage OS_MONTHS OS_STATUS\n {A} II 5 0\n {B} I 6 0",
    )
    lab.refuses("'OS_STATUS' without its pair", clinical=f"patient OS_STATUS\n {A} 1")
    lab.refuses("'grade' came with the cohort's sample table", clinical=f"patient grade\n {A} hi")
    lab.refuses("'logged' cannot change", clinical=f"patient age\n {A} 5", logged=True)
    con = lab.load(clinical=f"patient ajcc_stage\n {A} X")
    assert column(con, "SELECT stage FROM patients") == [None, "I"]


def test_replaced_clinical_files_are_no_longer_sources(lab):
    lab.load("gene a b\nG 100 200", clinical=lab.write("old.tsv", "patient age\na 50\nb 60"))
    con = lab.load(clinical=lab.write("new.tsv", "patient age\na 51\nb 61"), replace=True)
    assert rows(con, "SELECT file FROM sources WHERE role = 'clinical'") == [("new.tsv",)]
