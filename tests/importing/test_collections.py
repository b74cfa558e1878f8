import zipfile

import pytest
from helpers import cli, column, refuses, rows

import comi_sql

MATRIX = (
    "gene_id symbol n1 n2 t1 t2\n ENSG01.5 A 1 2 50 60\n ENSG02.1 B 5 6 5 7\n ENSG03.1 C 9 9 1 2"
)
STATES = "sample state\n n1 n\n n2 n\n t1 t\n t2 t"
MEMBERS = "SELECT gene_set, gene FROM gene_set_members WHERE gene NOTNULL ORDER BY ALL"
TWO_SETS = [("one", "A"), ("one", "B"), ("two", "C")]


@pytest.fixture
def add(lab):
    lab.load(MATRIX, samples=STATES)

    def annotate(name, text, **options):
        lab.summary = comi_sql.annotate(lab.study, lab.write(name, text), **options)
        return comi_sql.connect(lab.study)

    return annotate


@pytest.mark.parametrize(
    ("name", "text", "members"),
    [
        ("s.gmt", "one\tabout, it\tA\tb\tZ\t\ntwo\t\tENSG03.9\n", TWO_SETS),
        ("s.csv", "gene,pathway\nA,one\nB,one\nC,two\n", TWO_SETS),
        ("s.txt", "one\tA\none\tB\ntwo\tC\n", TWO_SETS),
        ("s.txt", "A;one\nB;one\nC;two\n", TWO_SETS),
        (
            "s.txt",
            "tissue\tGene\tEnsembl\tnote\none\tOLD\tENSG01\tx\none\tB\t\tx\ntwo\tC\tENSG09\tx\n",
            TWO_SETS,
        ),
        ("mine.txt", "A\nC\n", [("mine", "A"), ("mine", "C")]),
        ("mine.csv", "gene,log2FC\nA,1.5\nC,1.5\n", [("mine", "A"), ("mine", "C")]),
    ],
)
def test_layouts(add, name, text, members):
    assert rows(add(name, text), MEMBERS) == members


@pytest.mark.parametrize("title", ["RNA TS TPM", "RNA tissue specific nTPM"])
def test_the_protein_atlas(lab, title):
    lab.load(MATRIX, samples=STATES)
    with zipfile.ZipFile(lab.folder / "proteinatlas.tsv.zip", "w") as archive:
        archive.writestr(
            "proteinatlas.tsv",
            f"Gene\tEnsembl\tProtein class\t{title}\n"
            "A\tENSG01\tCancer-related genes, Enzymes\tliver: 5.1;skin 1: 3\nB\tENSG02\tEnzymes\t\n",
        )
    done = cli("annotate", lab.study, "--gene-sets", lab.folder / "proteinatlas.tsv.zip")
    assert done.stdout == "Collection proteinatlas: 3 gene sets, 1 genes\n  1 genes match in C\n"
    assert rows(comi_sql.connect(lab.study), MEMBERS) == [
        ("cancer-related", "A"),
        ("liver", "A"),
        ("skin 1", "A"),
    ]


def test_reactomes_tree_and_a_table_give_the_same_hierarchy(lab, add):
    gmt = "Top\tR-1\tA\tB\tC\nMiddle\tR-2\tA\tB\nLeaf\tR-3\tA\nShallow\tR-4\tC\n"
    names = lab.write("n.txt", "R-1\tTop\tHs\nR-2\tMiddle\tHs\nR-3\tLeaf\tHs\nR-4\tShallow\tHs\n")
    relations = lab.write("r.txt", "R-1\tR-2\nR-2\tR-3\nR-1\tR-4\n")
    table = lab.write("k.csv", "Pathway,Subsystem,System\nleaf,Middle,Top\nR-4,Shallow,Top\n")
    for files in ([relations, names], [table]):
        con = add("s.gmt", gmt, hierarchy=files, replace=True)
        assert rows(con, "SELECT gene_set, level, name FROM pathway_hierarchy") == [
            ("Leaf", "subsystem", "Middle"),
            ("Leaf", "system", "Top"),
            ("Shallow", "subsystem", "Shallow"),
            ("Shallow", "system", "Top"),
        ]
    with pytest.raises(comi_sql.ComiError, match="once for each"):
        add("s.gmt", gmt, hierarchy=[names], replace=True)


def test_collections_are_kept_apart_replaced_and_removed(lab, add):
    add("a.gmt", "set\t\tA\n")
    with pytest.raises(comi_sql.ComiError, match="already has a collection 'a'"):
        add("a.gmt", "set\t\tB\n")
    con = add("a.gmt", "set\t\tZ\n", collection="b")
    assert "0 genes match in C" in lab.summary
    refuses(con, "FROM ranking_precision('C', 'set')", "each of 'a', 'b'")
    refuses(con, "FROM ranking_precision('C', 'set', collection := 'b')", "matches no gene")
    refuses(con, "FROM subsystem_scores('C')", "no collection of gene sets with a hierarchy")
    assert cli("remove", lab.study, "a", "--collection").returncode == 0
    assert column(lab.load(MATRIX, "D", samples=STATES), "SELECT gene FROM gene_sets") == ["Z"]


def test_without_gene_sets_the_macros_say_so_and_the_views_are_empty(lab):
    con = lab.load(MATRIX, samples=STATES)
    refuses(con, "FROM ranking_precision('C', 'liver')", "comi-sql annotate")
    refuses(con, "FROM pathway_enrichment('C')", "comi-sql annotate")
    assert rows(con, "FROM pathway_enrichment") == rows(con, "FROM subsystem_scores") == []


def test_a_set_of_old_symbols_matches(lab):
    lab.load("gene a\n CDK1 50", genes="hgnc_id symbol previous_symbols\n HGNC:1 CDK1 CDC2")
    comi_sql.annotate(lab.study, lab.write("old.txt", "CDC2\n"))
    assert rows(comi_sql.connect(lab.study), MEMBERS) == [("old", "CDK1")]
