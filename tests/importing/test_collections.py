import zipfile

import pytest
from helpers import cli, column, refuses, rows

import comi_sql
from comi_sql.importing.gene_sets import remove_collection
from comi_sql.importing.readers.gene_sets import read_gene_sets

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


REAL_SETS = [("one", "KRAS"), ("one", "TP53"), ("two", "EGFR")]
ONE_LIST = [("s", "EGFR"), ("s", "TP53")]


@pytest.mark.parametrize(
    ("name", "text", "members"),
    [
        ("s.csv", "source,target,weight\none,TP53,1\none,KRAS,-2\ntwo,EGFR,1\n", REAL_SETS),
        ("s.csv", "lineage,hit\none,TP53\none,KRAS\ntwo,EGFR\n", REAL_SETS),
        ("s.csv", "lineage,hit,auc\none,TP53,1\none,KRAS,1\ntwo,EGFR,1\n", REAL_SETS),
        (
            "s.csv",
            '"","values","ind"\n"1","TP53","one"\n"2","KRAS","one"\n"3","EGFR","two"\n',
            REAL_SETS,
        ),
        ("s.csv", 'Description,geneID\none,"TP53, KRAS"\ntwo,EGFR\n', REAL_SETS),
        ("s.csv", '"one","two"\n"TP53","EGFR"\n"KRAS",NA\n', REAL_SETS),
        ("s.csv", '"","one","two"\n"1","TP53","EGFR"\n"2","KRAS",NA\n', REAL_SETS),
        ("s.json", '{"one": {"geneSymbols": ["TP53", "KRAS"]},\n "two": ["EGFR"]}', REAL_SETS),
        ("s.csv", '"","x"\n"1","TP53"\n"2","EGFR"\n', ONE_LIST),
        ("s.txt", '"x"\n"1" "TP53"\n"2" "EGFR"\n', ONE_LIST),
        ("s.txt", "V1\nTP53\nEGFR\n", ONE_LIST),
        ("s.csv", ",0\n0,TP53\n1,EGFR\n", ONE_LIST),
        ("s.txt", '[1] "TP53"\n[2] "EGFR"\n', ONE_LIST),
        ("s.txt", 'c("TP53", "EGFR")\n', ONE_LIST),
        ("s.txt", "['TP53', 'EGFR']\n", ONE_LIST),
    ],
)
def test_sets_as_r_and_other_tools_write_them(lab, name, text, members):
    assert members_of(lab.write(name, text)) == members


def members_of(path):
    found = read_gene_sets(path)
    sets, genes = list(found.sets), list(found.genes)
    pairs = zip(found.set_numbers, found.gene_numbers, strict=True)
    return sorted((sets[i], genes[k]) for i, k in pairs)


@pytest.mark.parametrize("limit", ["MAX_SETS", "MAX_MEMBERS"])
def test_the_limits_hold_for_a_file_and_for_the_study(lab, add, monkeypatch, limit):
    monkeypatch.setattr(f"comi_sql.importing.readers.gene_sets.{limit}", 2)
    add("a.gmt", "one\t\tA\ntwo\t\tB\n")
    for text in ("x\t\tA\n", "x\t\tA\ny\t\tA\nz\t\tA\n"):
        with pytest.raises(comi_sql.ComiError, match="over the limit of 2"):
            add("b.gmt", text)


@pytest.mark.parametrize("is_removed", [False, True])
def test_scores_go_with_the_sets_that_they_were_made_from(lab, is_removed, capsys):
    genes = [f"G{i}" for i in range(12)]
    lab.load("gene a b\n" + "".join(f"{gene} {50 + i} 70\n" for i, gene in enumerate(genes)))
    path = lab.write("s.gmt", "\t".join(["one", "", *genes[:10]]))
    for name in ("old", "other"):
        comi_sql.annotate(lab.study, path, collection=name)
        comi_sql.score(lab.study, name, assay=f"{name} scores", method="mean")
    if is_removed:
        remove_collection(lab.study, "old")
    else:
        print(comi_sql.annotate(lab.study, path, collection="old", replace=True))
    assert "'old scores' had scores of the earlier sets" in "".join(capsys.readouterr())
    assays = column(comi_sql.connect(lab.study), "SELECT assay FROM assays ORDER BY ALL")
    assert assays == ["expression", "other scores"]


def test_an_entrez_id_that_a_spreadsheet_made_a_decimal_still_matches(lab):
    lab.load("gene a b\n TP53 50 60\n MYC 5 7")
    comi_sql.annotate(lab.study, lab.write("s.gmt", "one\t\t7157.0\t4609\n"))
    assert rows(comi_sql.connect(lab.study), MEMBERS) == [("one", "MYC"), ("one", "TP53")]
