"""Workbooks as people keep them: several sheets, merged cells, headers of two rows, footnotes."""

import datetime

import pytest
import xlsxwriter
from helpers import cli, column, rows

import comi_sql

TPM = [
    ["gene", "P1", "P2", "P3", "P4"],
    ["TP53", 10.5, 20, 30, 40],
    ["MYC", 900, 100, 110, 120],
]
COUNTS = [TPM[0], ["TP53", 388, 740, 1110, 1480], ["MYC", 333, 370, 407, 444]]
PATIENTS = [["P1", 61, 12.5, 1], ["P2", 58, 46, 0], ["P3", 70, 41, 1], ["P4", 45, 3, 0]]
CLINICAL = [["patient", "age", "OS_MONTHS", "OS_STATUS"], *PATIENTS]
OLD = [CLINICAL[0], *([name, 1, 1, 0] for name, *_ in PATIENTS)]
README = [["Supplementary Table 2"], ["Exported on 2022-09-27"]]
MATRIX = "gene P1 P2 P3 P4\n TP53 10.5 20 30 40\n MYC 900 100 110 120"

VALUES = "SELECT gene, list(value ORDER BY sample) FROM expression GROUP BY 1 ORDER BY 1 DESC"
RIGHT_VALUES = [(gene, values) for gene, *values in TPM[1:]]
FOLLOW_UP = "SELECT patient, age, months, event FROM patients NATURAL JOIN survival ORDER BY 1"
RIGHT_FOLLOW_UP = list(map(tuple, PATIENTS))


@pytest.fixture
def book(lab):
    """Writes sheets of rows. `merged` are ranges of the last sheet."""

    def write(sheets, hidden=(), merged=(), name="b.xlsx"):
        with xlsxwriter.Workbook(lab.folder / name, {"default_date_format": "d-mmm"}) as file:
            for title, table in sheets.items():
                sheet = file.add_worksheet(title)
                sheet.hide() if title in hidden else sheet.activate()
                for cells in merged if title == list(sheets)[-1] else ():
                    sheet.merge_range(cells, "")
                for i, row in enumerate(table):
                    for j, cell in enumerate(row):
                        if cell == "#DIV/0!":
                            sheet.write_formula(i, j, "=1/0", None, cell)
                        elif cell != "":
                            sheet.write(i, j, cell)
        return lab.folder / name

    return write


@pytest.mark.parametrize(
    ("sheets", "hidden"),
    [
        ({"README": README, "Data": TPM}, ()),
        ({"Sheet1": [], "Data": TPM, "Sheet3": []}, ()),
        ({"old": COUNTS, "Data": TPM}, ["old"]),
        ({"Patients": CLINICAL, "Data": TPM, "Genes": [["gene", "chr"], ["TP53", 17]]}, ()),
    ],
)
def test_the_one_visible_sheet_with_a_matrix_is_read_and_named(lab, book, sheets, hidden):
    con = lab.load(book(sheets, hidden))
    assert rows(con, VALUES) == RIGHT_VALUES
    assert "sheet 'Data' of b.xlsx" in str(lab.report)
    assert column(con, "SELECT file FROM sources") == ["b.xlsx#Data"]


def test_of_two_matrices_one_must_be_named(lab, book):
    path = book({"counts": COUNTS, "TPM": TPM, "README": README})
    lab.refuses("which of the sheets 'counts', 'TPM' is meant.*--sheet", path)
    lab.refuses("--sheet: no workbook has a sheet 'FPKM'", path, sheet="FPKM")
    lab.refuses("has no sheet 'FPKM'. It has 'counts'", path.with_name("b.xlsx#FPKM"))
    assert rows(lab.load(path, sheet="tpm"), VALUES) == RIGHT_VALUES
    assert rows(lab.load(path.with_name("b.xlsx#TPM")), VALUES) == RIGHT_VALUES


def test_a_hidden_sheet_is_read_only_by_name(lab, book):
    path = book({"old": OLD, "current": CLINICAL}, ["old"])
    assert rows(lab.load(MATRIX, clinical=path), FOLLOW_UP) == RIGHT_FOLLOW_UP
    assert column(lab.load(clinical=path, sheet="old"), "SELECT months FROM survival") == [1] * 4


def test_one_workbook_serves_every_option(lab, book):
    states = [["sample", "state"], *([name, "tumor"] for name in TPM[0][1:])]
    path = book({"A": CLINICAL, "B": states, "C": TPM})
    con = lab.load(path, clinical=path, samples=path)
    assert (rows(con, VALUES), rows(con, FOLLOW_UP)) == (RIGHT_VALUES, RIGHT_FOLLOW_UP)
    assert column(con, "SELECT file FROM sources") == ["b.xlsx#C", "b.xlsx#B", "b.xlsx#A"]


def test_a_sheet_is_named_for_each_file(lab, book):
    path = book({"counts": COUNTS, "TPM": TPM, "2019": OLD, "2024": CLINICAL})
    lab.refuses("'2019', '2024' is meant", path, clinical=path, sheet="TPM")
    for options in (
        ["--expression", path, "--clinical", path, "--sheet", "2024", "--sheet", "TPM"],
        ["--expression", f"{path}#TPM", "--clinical", f"{path}#2024"],
    ):
        done = cli("import", lab.study, "--cohort", "C", "--unit", "tpm", "--replace", *options)
        assert done.returncode == 0, done.stderr
        con = comi_sql.connect(lab.study)
        assert (rows(con, VALUES), rows(con, FOLLOW_UP)) == (RIGHT_VALUES, RIGHT_FOLLOW_UP)


def test_a_merged_cell_belongs_to_all_its_rows(lab, book):
    table = [
        ["Samples of the trial"],
        ["patient", "sample", "state", "site", "side"],
        ["A", "P1", "tumor", "unseen", ""],
        ["", "P2", "normal", "", ""],
        ["B", "P3", "tumor", "lung", "left"],
        ["", "P4", "normal", "", ""],
        ["Tissue was taken at surgery."],
    ]
    path = book({"S": table}, merged=["A1:E1", "A3:A4", "A5:A6", "D3:E4", "A7:E7"])
    query = "SELECT sample, patient, state, site, side FROM samples ORDER BY 1"
    assert rows(lab.load(MATRIX, samples=path), query) == [
        ("P1", "A", "tumor", "unseen", "unseen"),
        ("P2", "A", "normal", "unseen", "unseen"),
        ("P3", "B", "tumor", "lung", "left"),
        ("P4", "B", "normal", None, None),
    ]


GROUPS = ["", "Tumor", "", "Normal", ""]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("header", "merged"),
    [
        ([GROUPS, TPM[0]], ["B1:C1", "D1:E1"]),
        ([["gene", *GROUPS[1:]], ["", *TPM[0][1:]]], ["A1:A2", "B1:C1", "D1:E1"]),
        ([TPM[0], ["group", "Tumor", "Tumor", "Normal", "Normal"]], []),
        ([GROUPS, ["", *TPM[0][1:]], ["gene", "", "", "", ""]], ["B1:C1", "D1:E1"]),
    ],
)
def test_a_row_of_groups_describes_the_samples(lab, book, header, merged, as_text):
    table = [*header, *TPM[1:]]
    text = "".join(",".join(map(str, row)) + "\n" for row in table)
    con = lab.load(lab.write("e.csv", text) if as_text else book({"S": table}, merged=merged))
    assert rows(con, VALUES) == RIGHT_VALUES
    assert (
        column(con, "SELECT state FROM samples ORDER BY sample") == ["tumor"] * 2 + ["normal"] * 2
    )


def test_replicates_are_named_with_their_group(lab, book):
    path = book({"S": [GROUPS, ["gene", 1, 2, 1, 2], *TPM[1:]]}, merged=["B1:C1", "D1:E1"])
    query = "SELECT sample, value FROM expression WHERE gene = 'TP53' ORDER BY 2"
    assert rows(lab.load(path), query) == [
        ("Tumor 1", 10.5),
        ("Tumor 2", 20),
        ("Normal 1", 30),
        ("Normal 2", 40),
    ]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("header", "merged"),
    [
        ([["patient", "Baseline", "Outcome", ""], ["", *CLINICAL[0][1:]]], ["A1:A2", "C1:D1"]),
        ([["", "Baseline", "Outcome", ""], CLINICAL[0]], ["C1:D1"]),
        ([["", "Baseline", "Outcome", ""], ["patient", "age", "months", "event"]], ["C1:D1"]),
        ([["Nr", "age", "OS", ""], ["", "", "months", "status"]], ["A1:A2", "B1:B2", "C1:D1"]),
        ([["patient", "age", "OS time", "OS status"], ["", "", "(months)", ""]], []),
    ],
)
def test_a_clinical_header_of_two_rows(lab, book, header, merged, as_text):
    table = [*header, *PATIENTS]
    text = "".join(",".join(map(str, row)) + "\n" for row in table)
    path = lab.write("c.csv", text) if as_text else book({"S": table}, merged=merged)
    assert rows(lab.load(MATRIX, clinical=path), FOLLOW_UP) == RIGHT_FOLLOW_UP


def test_months_under_another_endpoint_are_not_overall_survival(lab, book):
    table = [["", "", "PFS", ""], ["patient", "age", "months", "status"], *PATIENTS]
    con = lab.load(MATRIX, clinical=book({"S": table}, merged=["C1:D1"]))
    assert column(con, "SELECT DISTINCT endpoint FROM survival") == ["PFS"]


@pytest.mark.parametrize(
    "footnote", ["Abbreviations: OS, overall survival.", "* n = 4", "Values are in TPM", "Notes"]
)
def test_titles_and_footnotes_are_not_rows(lab, book, footnote):
    matrix = book({"S": [["Table 2"], *TPM, [], [footnote]]}, merged=["A1:E1", "A6:E6"])
    clinical = book({"S": [*CLINICAL, [footnote]]}, name="c.xlsx")
    con = lab.load(matrix, clinical=clinical)
    assert (rows(con, VALUES), rows(con, FOLLOW_UP)) == (RIGHT_VALUES, RIGHT_FOLLOW_UP)
    assert column(con, "SELECT id FROM exclusions") == [footnote]


def test_cells_keep_their_digits_dates_and_errors(lab, book):
    matrix = [["gene", "about", "P1", "P2"], ["TP53", 'a\n"b"', 1.25e-12, 50], ["MYC", "c", 1, 2]]
    clinical = [
        ["patient", "seen", "bmi"],
        ["P1", datetime.date(2020, 1, 31), "#DIV/0!"],
        ["P2", "", 22.5],
    ]
    con = lab.load(book({"S": matrix}), clinical=book({"S": clinical}, name="c.xlsx"))
    assert rows(con, VALUES)[0] == ("TP53", pytest.approx([1.25e-12, 50], rel=1e-6, abs=0))
    assert rows(con, "SELECT seen, bmi FROM patients ORDER BY patient") == [
        (datetime.date(2020, 1, 31), None),
        (None, 22.5),
    ]
    lab.refuses("line 4, column 'P1': '#DIV/0!'", book({"S": [*TPM, ["EGFR", "#DIV/0!", 1, 2, 3]]}))


def test_a_file_is_what_it_holds_whatever_its_ending(lab, book):
    text = lab.write("e.xls", lab.write("e.tsv", MATRIX).read_text())
    assert rows(lab.load(text), VALUES) == RIGHT_VALUES
    assert rows(lab.load(book({"S": TPM}, name="e.csv")), VALUES) == RIGHT_VALUES
    lab.refuses("is a web page", lab.write("e.xls", "<html><table><tr><td>gene</td></tr>"))


def test_gene_sets_come_from_their_sheet(lab, book):
    lab.load(MATRIX)
    comi_sql.annotate(lab.study, book({"README": README, "Hits": [["gene"], ["MYC"]]}))
    assert rows(comi_sql.connect(lab.study), "SELECT gene_set, gene FROM gene_sets") == [
        ("b", "MYC")
    ]
