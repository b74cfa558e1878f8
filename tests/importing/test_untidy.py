"""Text as spreadsheets and R leave it, and rows and columns that are not genes or samples."""

import pytest
from helpers import column, rows
from test_collections import members_of

import comi_sql
from comi_sql.importing.readers.clinical import read_clinical_table

MATRIX = "gene P1 P2 P3 P4\n TP53 10 20 30 40\n MYC 50 60 70 80"
VALUES = "SELECT gene, sample, value FROM expression ORDER BY ALL"
RIGHT = [("MYC", "P1", 100), ("MYC", "P2", 200), ("TP53", "P1", 10.5), ("TP53", "P2", 20)]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Orléans", "Zürich"]),
        ("cp1252", ["5 µg ± 2", "€"]),
        ("utf-16", ["Łódź", "肝癌"]),
        ("utf-8", ["®", "×"]),
        ("utf-8-sig", ["≥", "½"]),
    ],
)
@pytest.mark.parametrize("sample_bytes", [1 << 23, 18, 20])
def test_encodings(tmp_path, monkeypatch, encoding, words, sample_bytes):
    monkeypatch.setattr("comi_sql.importing.readers.text._SAMPLE_BYTES", sample_bytes)
    (tmp_path / "c.txt").write_text(
        "patient\tà\r\nP1\t{}\r\nP2\t{}\r\n".format(*words), encoding, newline=""
    )
    assert read_clinical_table(tmp_path / "c.txt").columns == {"patient": ["P1", "P2"], "à": words}


def test_cells_that_look_the_same_are_the_same(lab):
    sites = ["left\u00a0lobé", "left  lobé ", "\u200bleft lobe\u0301", '"left\nlobé"']
    text = "sample,site\n" + "".join(f"P{i},{site}\n" for i, site in enumerate(sites, 1))
    con = lab.load(MATRIX, samples=lab.write("s.csv", text))
    assert column(con, "SELECT site FROM samples") == ["left lobé"] * 4


TEXTS = {
    "line break in a cell": 'gene,description,P1,P2\nTP53,"tumor\nprotein",10.5,20\nMYC,a,100,200\n',
    "inch mark": 'gene,description,P1,P2\nTP53,5" end,10.5,20\nMYC,a,100,200\n',
    "R's header, padded": "P1,P2,\nTP53,10.5,20\nMYC,100,200\n",
    "footnote": "gene,P1,P2\nTP53,10.5,20\nMYC,100,200\n\nValues are TPM, rounded\n",
    "Entrez column": "Symbol,NCBI_GeneID,P1,P2\nTP53,7157,10.5,20\nMYC,4609,100,200\n",
    "Entrez column of any name": "Symbol,P1,P2,LocusLink\nTP53,10.5,20,7157\nMYC,100,200,4609\n",
    "limma's columns": "gene,AveExpr,adj.P.Val,P1,P2\nTP53,5,0.1,10.5,20\nMYC,6,0.2,100,200\n",
    "Entrez row names": ",P1,P2\n7157,10.5,20\n4609,100,200\n",
    "Entrez row names from R": "P1 P2\n7157 10.5 20\n4609 100 200\n",
    "symbol (Entrez)": "gene,P1,P2\nTP53 (7157),10.5,20\nMYC..4609.,100,200\n",
    "symbol_Entrez": "gene,P1,P2\nTP53_7157,10.5,20\nMYC.4609,100,200\n",
    "Ensembl and symbol": "gene,P1,P2\nENSG00000141510.16_TP53,10.5,20\nMYC (ENSG00000136997),100,200\n",
    "summaries": "gene,P1,P2\nTP53,10.5,20\nMYC,100,200\nno_feature,9,9\nX__ambiguous,9,9\n"
    "alignment_not_unique,9,9\nN_noFeature,9,9\nUnassigned_NoFeatures,9,9\n",
    "outcome rows": "gene,P1,P2\nOS.time,300,500\nsex,F,M\nTP53,10.5,20\nMYC,100,200\nfustat,1,0\n",
}


@pytest.mark.parametrize("name", TEXTS)
def test_only_genes_and_samples_are_stored(lab, name):
    assert rows(lab.load(lab.write("e.csv", TEXTS[name])), VALUES) == RIGHT


def test_numbers_that_count_up_are_not_entrez_ids(lab):
    con = lab.load("id P1\n 12 50\n 13 60\n 14 70\n 15 80")
    assert column(con, "SELECT gene FROM genes ORDER BY 1") == ["12", "13", "14", "15"]


def test_a_header_that_may_be_shifted_is_refused(lab):
    lab.refuses("shifted left by one", lab.write("e.csv", "liver,lung,\nTP53,10,20\nMYC,30,40\n"))
    table = lab.write("c.csv", "age,grade,\nP1,61,2\nP2,58,3\n")
    lab.refuses("shifted left by one", MATRIX, clinical=table)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("futime,fustat", {"time": "futime", "event": "fustat"}),
        ("T2,E2", {"time": "T2", "event": "E2"}),
        ("ttd,died", {"time": "ttd", "event": "died"}),
    ],
)
def test_outcome_columns_are_not_genes(lab, header, options):
    path = lab.write("e.csv", f"id,{header},TP53,MYC,nodes\nP1,3,1,10.5,100,2\nP2,5,0,20,200,0\n")
    con = lab.load(path, samples_in_rows=True, time_unit="months", **options)
    assert rows(con, VALUES) == RIGHT
    assert rows(con, "SELECT months, event FROM survival ORDER BY patient") == [(3, 1), (5, 0)]


def test_the_gene_table_tells_which_way_round_a_matrix_is(lab):
    lab.refuses(
        "Add --samples-in-rows", lab.write("e.csv", ",CXCL9,Gzmb,HLA.A\nP1,1,90,5\nP2,2,80,6\n")
    )
    lab.refuses("Leave out --samples-in-rows", MATRIX, samples_in_rows=True)
    for samples, table in (("C2 C3", None), ("CD4 CD14", "sample\n CD4\n CD14")):
        con = lab.load(f"id {samples}\n a 50 60\n b 70 80", samples=table)
        assert set(column(con, "SELECT sample FROM samples")) == set(samples.split())


def test_rs_dots_are_dashes_where_that_makes_a_gene(lab):
    con = lab.load("gene P1\n HLA.A 50\n NKX2.1 60\n AC004381.6 70\n my.probe 80")
    genes = ["AC004381.6", "HLA-A", "NKX2-1", "my.probe"]
    assert column(con, "SELECT gene FROM genes ORDER BY 1") == genes


@pytest.mark.parametrize("name", ["44806", "01. Mrz", "2-sept.", "1-dic", "02.09.2022", "Sep-02"])
def test_symbols_that_became_dates_are_reported(lab, name):
    con = lab.load(lab.write("e.csv", f"gene,P1\n{name},1\nMYC,100\nTP53,3\n"))
    assert f"into dates: '{name}'" in str(lab.report)
    assert column(con, "SELECT gene FROM genes WHERE gene_id = ?", name) == [name]


def test_target_barcodes_give_patients_and_states(lab):
    con = lab.load(
        "gene TARGET-30-PAAAAA-01A-01R TARGET.10.PBBBBB.09A TARGET-30-PAAAAA-11A\n G 50 6 7"
    )
    assert rows(con, "SELECT patient, state FROM samples ORDER BY ALL") == [
        ("TARGET-10-PBBBBB", "tumor"),
        ("TARGET-30-PAAAAA", "normal"),
        ("TARGET-30-PAAAAA", "tumor"),
    ]


def test_a_counters_file_names_match_their_samples(lab):
    con = lab.load("Geneid bam/a.sorted.bam bam/b.bam\n G 50 60", samples="sample arm\n b y\n a x")
    assert column(con, "SELECT arm FROM samples ORDER BY sample") == ["x", "y"]


@pytest.mark.parametrize("role", ["clinical", "samples"])
@pytest.mark.parametrize("odd", [">89", "90+", "#DIV/0!", "sixty", "61 y"])
def test_a_stray_word_leaves_a_column_of_numbers_one(lab, role, odd):
    table = lab.write("c.csv", f"sample;age\nP1;{odd}\nP2;61,5\nP3;Not Stated\nP4;70\n")
    con = lab.load(MATRIX, **{role: table})
    query = "SELECT number FROM attributes WHERE name = 'age' ORDER BY sample"
    assert column(con, query) == [61.5, 70]
    assert column(con, "SELECT text FROM attributes WHERE name = 'age_text'") == [odd]
    assert f"Column 'age' is numbers but for {odd!r}" in str(lab.report)


def test_a_later_files_stray_word_does_not_turn_the_column(lab):
    lab.load(MATRIX, clinical="patient age\n P1 50\n P2 60\n P3 70")
    con = lab.load(clinical="patient age\n P4 >89")
    assert column(con, "SELECT age FROM patients ORDER BY patient") == [50, 60, 70, None]


def test_a_level_has_one_spelling_and_a_date_any(lab):
    lines = [
        "P1,South,Aa,31/01/2020",
        "P2,SOUTH,AA,1 Mar 2020",
        "P3,South.,aa,",
        "P4,\uff33outh,aa,",
    ]
    table = lab.write("c.csv", "\n".join(["patient,site,alleles,seen", *lines]))
    con = lab.load(MATRIX, clinical=table)
    assert rows(con, "SELECT site, alleles, seen::VARCHAR FROM patients ORDER BY patient") == [
        ("South", "Aa", "2020-01-31"),
        ("South", "AA", "2020-03-01"),
        ("South", "aa", None),
        ("South", "aa", None),
    ]


@pytest.mark.parametrize(
    ("text", "samples_in_rows"),
    [
        ("id,TP53,MYC\n,-,-\nP1,10.5,100\nP2,20,200\nTotal,30.5,300\n", True),
        (
            "sample,gene,value\n,,-\nP1,TP53,10.5\nP1,MYC,100\nP2,TP53,20\nP2,MYC,200\nTotal,,330.5\n",
            False,
        ),
    ],
)
def test_units_and_totals_are_not_samples(lab, text, samples_in_rows):
    con = lab.load(lab.write("e.csv", text), samples_in_rows=samples_in_rows)
    assert rows(con, VALUES) == RIGHT


def test_a_matrixs_own_groups_go_with_the_patients_of_another_table(lab):
    matrix = lab.write("e.csv", ",Tumor,Normal\ngene,P1,P2\nTP53,50,60\n")
    for role in ("samples", "clinical"):
        con = lab.load(matrix, **{role: "sample patient\n P2 A\n P1 A"})
        query = "SELECT patient, state FROM samples ORDER BY sample"
        assert rows(con, query) == [("A", "tumor"), ("A", "normal")]


def test_levels_stay_levels_and_the_summary_says_so(lab):
    con = lab.load(MATRIX, clinical="patient her2 size\n P1 0 1,234\n P2 1 2\n P3 2 3\n P4 3+ 4")
    assert column(con, "SELECT her2 FROM patients ORDER BY patient") == ["0", "1", "2", "3+"]
    assert "Column 'her2' is text, and so a category" in str(lab.report)
    assert "Column 'size' is text, as it is unclear" in str(lab.report)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.txt", "Set one\t\tTP53\tMYC\t\nSet two\t\tEGFR\tMYC\tTP53\t\n"),
        ("s.txt", "Set one\tna\tTP53,1.0\tMYC,0.5\nSet two\tna\tEGFR\tMYC\tTP53\n"),
        ("s.gmt", "Set one\tTP53\tMYC\nSet\u00a0two\tEGFR\tMYC\tTP53\n"),
        ("s.gmt", 'Set one\tthe 5" end\tTP53\tMYC\nSet two\t"open\tEGFR\tMYC\tTP53\n'),
        ("s.csv", 'Set one,"a, b",TP53,MYC,\nSet two,c,EGFR,MYC,TP53\n'),
        ("s.csv", "Set one,Set two\nTP53,EGFR\nMYC,MYC\n,TP53\n"),
        ("s.gmx", "Set one\tSet two\nna\tna\nTP53\tEGFR\nMYC\tMYC\n\tTP53\n"),
    ],
)
def test_gene_sets_are_told_by_their_content(lab, name, text):
    assert members_of(lab.write(name, text)) == [
        *(("Set one", gene) for gene in ("MYC", "TP53")),
        *(("Set two", gene) for gene in ("EGFR", "MYC", "TP53")),
    ]


def test_a_set_may_be_described_by_its_regulator(lab):
    lab.load(MATRIX)
    comi_sql.annotate(lab.study, lab.write("s.gmt", "TP53_TARGETS\tTP53\tMYC\n"))
    assert column(comi_sql.connect(lab.study), "SELECT gene FROM gene_sets") == ["MYC"]
