"""Gene names, annotation and narrowing."""

import pytest
from helpers import column, rows

VECTORS = 'SELECT gene, "values" FROM gene_vectors ORDER BY gene'
HGNC = """
hgnc_id symbol ensembl_id entrez_id chromosome previous_symbols
HGNC:1 CDK1 ENSG00000170312 983 10 CDC2
HGNC:2 MARCHF1 _ 55016 4 MARCH1|SHARED
HGNC:3 MTARC1 _ 64757 1 MARC1|SHARED|CDK1
"""


def test_rows_that_share_a_symbol_stay_apart(lab):
    con = lab.load("gene a b c\n RCAN1 1 2 3\n RCAN1 10 20 30\n RCAN1_1 7 7 7")
    assert rows(con, VECTORS) == [
        ("RCAN1", [10, 20, 30]),
        ("RCAN1_1", [7, 7, 7]),
        ("RCAN1_1_1", [1, 2, 3]),
    ]
    assert column(con, "SELECT gene_id FROM genes") == ["RCAN1", "RCAN1_1", "RCAN1"]


def test_the_y_copy_of_a_shared_gene_does_not_take_its_symbol(lab):
    x, y = "ENSG00000002586.17", "ENSG00000002586.17_PAR_Y"
    con = lab.load(f"id a\n {y} 0\n {x} 7", genes=f"id gene chrom\n {x} CD99 chrX\n {y} CD99 chrY")
    query = "SELECT gene, chromosome, value FROM genes NATURAL JOIN expression ORDER BY gene"
    assert rows(con, query) == [("CD99", "X", 7), (f"CD99_{y}", "Y", 0)]


@pytest.mark.parametrize("name", ["CDC2", "CDK1", "ENSG00000170312.3", "WRONG|983", "?|983"])
def test_hgnc_makes_one_gene_of_every_spelling(lab, name):
    con = lab.load(f"gene a\n {name} 50", genes=HGNC)
    assert rows(con, "SELECT gene, gene_id, chromosome FROM genes") == [("CDK1", name, "10")]


def test_a_previous_symbol_of_two_genes_is_not_guessed(lab):
    con = lab.load("gene a\n SHARED 50\n MARCH1 60", genes=HGNC)
    assert column(con, "SELECT gene FROM genes") == ["MARCHF1", "SHARED"]


def test_dates_stay_apart_and_are_reported(lab):
    con = lab.load("gene a\n 2-Sep 50\n 1-Mar 60\n 1-Mar 70\n CDK1 1", genes=HGNC)
    assert rows(con, VECTORS)[:3] == [("1-Mar", [70]), ("1-Mar_2", [60]), ("2-Sep", [50])]
    assert "into dates: '2-Sep', '1-Mar', '1-Mar'" in str(lab.report)


def test_odd_names_are_kept_as_genes(lab):
    con = lab.load("Hugo_Symbol Entrez_Gene_Id a\n NA 1 50\n nan _ 60\n _ 57714 70\n _ _ 80")
    assert rows(con, VECTORS) == [("57714", [70]), ("NA", [50]), ("nan", [60])]
    assert rows(con, "SELECT id, reason FROM exclusions") == [("row 4", "no gene id")]


@pytest.mark.parametrize(
    "table",
    [
        "ID_REF\tid\n1_at\tCDC2\n2_at\tA /// B\n",
        "1_at\tCDC2\n2_at\t---\n",
        "#ID = probe\nID\tGB_ACC\tGene Symbol\n1_at\tU1\tCDC2\n2_at\tU2\t\n",
        "#id\tgene\tchrom\n1_at\tCDC2\tchr10\n2_at\tA,B\tchr1\n",
    ],
)
def test_probe_maps_chain_with_hgnc_in_any_order(lab, table):
    genes = [lab.write("hgnc.tsv", HGNC), lab.write("probes.txt", table)]
    con = lab.load("probe a\n 1_at 50\n 2_at 60", genes=genes)
    assert rows(con, VECTORS) == [("2_at", [60]), ("CDK1", [50])]


def test_a_probe_map_gives_symbols_their_chromosomes(lab):
    con = lab.load("gene a\n XIST 50", genes="id gene chrom\n ENSG00000229807.1 XIST chrX")
    assert rows(con, "SELECT gene, chromosome FROM genes") == [("XIST", "X")]


@pytest.mark.parametrize(
    "wanted",
    ["cdc2\nMARCH1\nother\n", "CDK1, MARCHF1", "Gene\tEnsembl\nold\tENSG00000170312\nMARCHF1\t\n"],
)
def test_narrowing_matches_any_name_and_changes_no_value(lab, wanted):
    matrix = "gene a b\n CDK1 50 10\n MARCHF1 60 900\n X 5000 70"
    scaled = {"unit": "counts", "reference_genes": ["X"]}
    whole = rows(lab.load(matrix, **scaled), VECTORS)
    con = lab.load(matrix, genes=HGNC, keep_genes=lab.write("list.txt", wanted), **scaled)
    assert rows(con, VECTORS) == whole[:2]
    assert rows(con, "SELECT id, reason FROM exclusions") == [("X", "not in --keep-genes")]


def test_protein_coding(lab):
    con = lab.load(
        "gene gene_type a\n A protein_coding 50\n B lncRNA 60\n C _ 70", protein_coding=True
    )
    assert column(con, "SELECT gene FROM genes") == ["A"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protein_coding": True}, "needs gene types"),
        ({"keep_genes": "TP53\nEGFR"}, "matches no gene.*add --genes"),
        ({"genes": HGNC}, "matches no gene: the expression has 'G'"),
        ({"genes": "id x y\n G 1 2"}, "no column of symbols"),
    ],
)
def test_annotation_that_does_not_fit_is_refused(lab, options, message):
    lab.refuses(message, "gene a\n G 50", **options)


@pytest.mark.parametrize(
    "wanted", ['"","x"\n"1","TP53"\n', ",0\n0,TP53\n", "id,symbol\n1,TP53\n", "X, TP53,\nY\n"]
)
def test_row_numbers_in_a_gene_list_are_not_entrez_ids(lab, wanted):
    matrix = "Hugo_Symbol Entrez_Gene_Id a\n A1BG 1 50\n TP53 7157 60"
    for keep in (lab.write("list.csv", wanted), ["TP53"]):
        assert column(lab.load(matrix, keep_genes=keep), "SELECT gene FROM genes") == ["TP53"]


@pytest.mark.parametrize(
    "table", ["gene_id,length\nTP53,2579\n", "gene,description\nTP53,tumor protein\n"]
)
def test_a_length_or_description_is_not_a_symbol(lab, table):
    con = lab.load("gene a\n TP53 50", genes=lab.write("genes.csv", table))
    assert column(con, "SELECT gene FROM genes") == ["TP53"]


HUMAN = """gene a b
    ENSG00000141736.13 900 800
    ENSG00000120217 50 60
    ENSG00000229807.8 70 80
    CDC2 90 95
    FOXM1 40 45
    my_transgene 30 35"""


def test_the_built_in_table_names_ids_and_keeps_the_files_symbols(lab):
    query = "SELECT gene, symbol, entrez_id, chromosome, gene_type FROM genes ORDER BY gene"
    assert rows(lab.load(HUMAN), query) == [
        ("CD274", "CD274", "29126", "9", "protein_coding"),
        ("CDC2", "CDK1", "983", "10", "protein_coding"),
        ("ERBB2", "ERBB2", "2064", "17", "protein_coding"),
        ("FOXM1", "FOXM1", "2305", "12", "protein_coding"),
        ("XIST", "XIST", "7503", "X", "lncRNA"),
        ("my_transgene", None, None, None, None),
    ]


@pytest.mark.parametrize(
    ("name", "gene"),
    [
        ("HER2", "ERBB2"),
        ("PD-L1", "CD274"),
        ("foxm1", "FOXM1"),
        ("CDK1", "CDC2"),
        ("2064", "ERBB2"),
        ("ensg00000111206.12", "FOXM1"),
        ("MY_TRANSGENE", "my_transgene"),
    ],
)
def test_a_gene_is_found_by_any_of_its_names(lab, name, gene):
    con = lab.load(HUMAN, clinical="patient OS_MONTHS OS_STATUS\n a 5 1\n b 9 1")
    assert column(con, "SELECT find_gene('C', ?)", name) == [gene]
    for call in ("kaplan_meier('C', ?)", "density('C', ?)", "gene_summary(?)"):
        assert column(con, f"SELECT DISTINCT gene FROM {call}", name) == [gene]
    assert column(con, "SELECT gene FROM signature('C', genes := [?])", name) == [gene]


def test_cohorts_that_name_a_gene_apart_each_give_their_own_row(lab):
    lab.load("gene a b\n CDC2 20 40\n TP53 1 1", "OLD")
    con = lab.load("gene a b\n CDK1 60 80\n CDC2 500 700", "BOTH")
    query = "SELECT cohort, gene, median FROM gene_summary('CDK1')"
    assert rows(con, query) == [("BOTH", "CDK1", 70), ("OLD", "CDC2", 30)]


def test_the_users_annotation_wins(lab):
    annotation = "id symbol gene_type chromosome\n ENSG00000141736.13 MINE lncRNA 3"
    con = lab.load(HUMAN, genes=annotation)
    query = "SELECT gene, gene_type, chromosome FROM genes WHERE gene = find_gene('C', 'ERBB2')"
    assert rows(con, query) == [("MINE", "lncRNA", "3")]


@pytest.mark.parametrize(
    "matrix",
    [
        "gene a\n Trp53 50\n Foxm1 60\n Xist 70\n Actb 80\n Myc 90\n H19 99",
        "gene_id symbol a\n ENSSSCG00000017950 TP53 50\n ENSSSCG00000007585 ACTB 60",
    ],
)
def test_another_species_is_not_taken_for_human(lab, matrix):
    assert column(lab.load(matrix), "SELECT DISTINCT gene_type FROM genes") == [None]


@pytest.mark.parametrize("option", ["keep_genes", "reference_genes"])
def test_a_listed_gene_is_found_as_find_gene_finds_it(lab, option):
    matrix = "gene a b\n ESR1 100 100\n EREG 100 900\n ERBB2 100 200\n NEU1 100 700"
    listed = {"reference_genes": ["her2"]} | {option: ["ER", "neu", "her2"]}
    con = lab.load(matrix, unit="counts", **listed)
    assert column(con, "SELECT value FROM expression WHERE gene = 'ERBB2'") == pytest.approx(
        [150, 150]
    )
    assert len(rows(con, "FROM genes")) == (1 if option == "keep_genes" else 4)
    assert "matched 1 of 3 listed. No one gene is called 'ER', 'neu'." in str(lab.report)
