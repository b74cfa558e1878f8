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
    whole = rows(lab.load(matrix, unit="counts"), VECTORS)
    con = lab.load(matrix, unit="counts", genes=HGNC, keep_genes=lab.write("list.txt", wanted))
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
