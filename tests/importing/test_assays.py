"""Further assays and mutations: how they join a cohort, and how they leave it."""

import gzip
import shutil

import pytest
from helpers import cli, column, rows, value

import comi_sql

EXPRESSION = """
    gene TCGA-AA-0001-01A-11R-A000-07 TCGA-AA-0001-11A-11R-A000-07 TCGA-AA-0002-01A-11R-A000-07 TCGA-AA-0003-01A-11R-A000-07
    TP53 10 20 30 40
    EGFR 50 60 70 80
"""
MAF = """
    Hugo_Symbol Tumor_Sample_Barcode         Variant_Classification HGVSp_Short
    TP53        TCGA-AA-0001-01A-11D-A000-08 Missense_Mutation      p.R175H
    TP53        TCGA-AA-0001-01A-11D-A000-08 Nonsense_Mutation      p.R213*
    TP53        TCGA-AA-0002-01A-11D-A000-08 Silent                 p.T125T
    KRAS        TCGA-AA-0009-01A-11D-A000-08 Missense_Mutation      p.G12D
"""
TP53 = [("TCGA-AA-0001", 1), ("TCGA-AA-0002", 0)]
STEPS = "gene TCGA-AA-0003-01 TCGA-AA-0001-01\n EGFR 2 -1\n TP53 0 -2"


@pytest.fixture
def cohort(lab):
    lab.load(EXPRESSION)
    return lab


def stored(con, assay, gene):
    query = """SELECT patient, value FROM assay_values('C', assay := ?)
        WHERE gene = ? AND value IS NOT NULL ORDER BY ALL"""
    return rows(con, query, assay, gene)


def add(lab, text, assay="copy_number", **options):
    return lab.load(assay=assay, values=lab.write("values.tsv", text), **options)


def sequence(lab, text=MAF, name="mutations.tsv", **options):
    return lab.load(mutations=lab.write(name, text), **options)


@pytest.mark.parametrize("ending", ["", "-01", "-01A", "-01A-21D-A111-01"])
def test_samples_join_at_any_level_of_the_barcode(cohort, ending):
    con = add(cohort, STEPS.replace("-01", ending))
    assert stored(con, "copy_number", "EGFR") == [("TCGA-AA-0001", -1), ("TCGA-AA-0003", 2)]
    assert "2 of the cohort's 4 samples have it, among them 2 of 3 tumors" in str(cohort.report)
    assert value(con, "SELECT unit FROM assays WHERE assay = 'copy_number'") == "steps"


def test_a_normals_values_never_go_to_the_tumor(cohort):
    con = add(
        cohort, "gene TCGA-AA-0001-11A TCGA-AA-0002-10A TCGA-AA-0003-01A\n P -1.5 2 3", "protein"
    )
    query = "SELECT state, value FROM assay_values('C', assay := 'protein') WHERE value IS NOT NULL"
    assert sorted(rows(con, query)) == [("normal", -1.5), ("tumor", 3)]


def test_gistics_leading_columns_are_no_samples(cohort):
    text = "Gene Symbol\tLocus ID\tCytoband\tTCGA-AA-0003-01\nEGFR\t1956\t7p11.2\t0.75\n"
    con = cohort.load(assay="CNA", values=cohort.write("genes.txt", text))
    assert stored(con, "copy_number", "EGFR") == [("TCGA-AA-0003", 0.75)]


def test_a_sample_that_was_not_sequenced_is_missing_and_a_silent_one_wild_type(cohort):
    con = sequence(cohort)
    assert stored(con, "mutation", "TP53") == TP53
    assert rows(con, "SELECT gene, mutated, sequenced FROM mutation_counts") == [("TP53", 1, 2)]
    assert column(con, "SELECT mutation_burden FROM samples ORDER BY sample") == [2, None, 0, None]
    assert rows(con, "SELECT protein_change, is_silent FROM mutations ORDER BY ALL") == [
        ("p.R175H", False),
        ("p.R213*", False),
        ("p.T125T", True),
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\t", ","),
        lambda text: "#version 2.4\n" + text.replace("\n", "\r\n\r\n"),
        lambda text: "Mutations of my tumors\n\n" + text,
        lambda text: text + text,
        lambda text: text.replace("Hugo_Symbol", "HUGO SYMBOL").replace("_Mutation", "_mutation"),
        lambda text: text.replace("Missense_Mutation", "missense_variant&splice_region_variant"),
        lambda text: text.replace("Silent", "synonymous_variant"),
        lambda text: text.replace("Silent", "lincRNA"),
        lambda text: text.replace("Silent", "mature_miRNA_variant"),
    ],
)
def test_a_maf_as_people_save_it(cohort, change):
    text = cohort.write("clean.tsv", MAF).read_text()
    con = sequence(cohort, change(text), "saved.txt")
    assert stored(con, "mutation", "TP53") == TP53
    assert value(con, "SELECT count(*) FROM mutations") == 3


def test_listed_samples_without_a_mutation_are_wild_type(cohort):
    con = sequence(cohort, "#sequenced_samples: TCGA-AA-0003-01" + MAF)
    assert stored(con, "mutation", "TP53") == [*TP53, ("TCGA-AA-0003", 0)]


@pytest.fixture
def portal(lab):
    lab.write("p/meta_study.txt", "type_of_cancer: brca\n")
    lab.write("p/data_mrna_seq_v2_rsem.txt", "Hugo_Symbol\ta\tb\tc\td\nTP53\t10\t20\t30\t400\n")
    lab.write("p/data_cna.txt", "Hugo_Symbol\tEntrez_Gene_Id\ta\tb\nTP53\t7157\t-2\t1\n")
    header = "Hugo_Symbol\tTumor_Sample_Barcode\tVariant_Classification\n"
    lab.write("p/data_mutations.txt", f"{header}TP53\ta\tSplice_Site\nKRAS\tb\tIn_Frame_Del\n")
    lab.write("p/case_lists/cases_sequenced.txt", "stable_id: x\ncase_list_ids: a\tb\tc\n")
    return lab.folder / "p"


def test_a_cbioportal_folder_brings_its_mutations_and_copy_number(lab, portal):
    con = lab.load(portal)
    assert stored(con, "mutation", "TP53") == [("a", 1), ("b", 0), ("c", 0)]
    assert stored(con, "copy_number", "TP53") == [("a", -2), ("b", 1)]


def test_a_gene_outside_a_samples_panel_is_missing(lab, portal):
    lab.write(
        "p/data_gene_panel_matrix.txt", "SAMPLE_ID\tmutations\na\tsmall\nb\tother\nc\tsmall\n"
    )
    assert stored(lab.load(portal), "mutation", "TP53") == [("a", 1), ("c", 0)]


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ({"assay": "copy_number"}, "gene x y\n EGFR 1 -1", "No sample is in both"),
        ({"assay": "protein"}, STEPS.replace("-1", "1").replace("-2", "2"), "Say what .* holds"),
        ({"assay": "expression"}, STEPS, "cannot be the name"),
        ({"assay": "a:b"}, STEPS, "free of ':'"),
        ({"assay": "mutation"}, STEPS, "as a MAF file"),
        ({"assay": "protein"}, STEPS.replace(" 2 ", " inf "), "'inf' is not a number"),
        ({}, MAF.replace("Hugo_Symbol", "Name"), "no column Hugo_Symbol"),
        ({}, MAF.replace("Tumor_Sample_Barcode", "Who"), "no column Tumor_Sample_Barcode"),
        ({}, MAF.replace("-AA-", "-BB-"), "No sample is in both"),
        ({}, "##fileformat=VCFv4.2\n#CHROM POS\n1 5", "is a VCF file"),
        ({}, MAF.splitlines()[1], "a header and no mutation"),
    ],
)
def test_a_wrong_file_leaves_the_study_as_it_was(cohort, options, text, message):
    before, path = cohort.files(), cohort.write("given.tsv", text)
    cohort.refuses(message, **options, **{"values" if options else "mutations": path})
    assert cohort.files() == before


def test_several_files_are_refused_where_one_is_read(cohort):
    files = [cohort.write(name, MAF) for name in ("one.tsv", "other.tsv")]
    cohort.refuses("mutations takes one path or frame, not 2", mutations=files)


def test_a_row_without_values_leaves_its_name_to_one_of_negative_values(cohort):
    con = add(cohort, "gene TCGA-AA-0001-01 TCGA-AA-0003-01\n P NA NA\n P -2 -3", "protein")
    assert stored(con, "protein", "P") == [("TCGA-AA-0001", -2), ("TCGA-AA-0003", -3)]


def test_an_assay_is_replaced_only_when_asked(cohort):
    sequence(cohort)
    other = MAF.replace("Silent", "Frame_Shift_Del")
    cohort.refuses("already has an assay", mutations=cohort.write("other.tsv", other))
    con = sequence(cohort, other, replace=True)
    assert column(con, "SELECT mutation_burden FROM samples ORDER BY sample") == [2, None, 1, None]
    assert value(con, "SELECT count(*) FROM expression") == 8


def test_one_assay_is_removed(cohort):
    def tables():
        con = comi_sql.connect(cohort.study)
        return [rows(con, f"FROM {name} ORDER BY ALL") for name in ("samples", "assays", "cohorts")]

    add(cohort, STEPS)
    before = tables()
    sequence(cohort)
    assert cli("remove", cohort.study, "C", "--assay", "mutation").returncode == 0
    assert tables() == before
    assert not rows(comi_sql.connect(cohort.study), "FROM mutations")
    for name in ("mutation", "expression"):
        assert "They are: 'copy_number'" in cli("remove", cohort.study, "C", "--assay", name).stderr


def test_assays_outlast_new_clinical_data(cohort):
    sequence(cohort)
    con = cohort.load(clinical="patient age\n TCGA-AA-0001 61\n TCGA-AA-0002 45")
    assert stored(con, "mutation", "TP53") == TP53
    assert value(con, "SELECT sum(mutation_burden) FROM samples") == 2


def test_an_assays_name_stays_text(cohort):
    name = "it's ../a=b%"
    assert stored(add(cohort, STEPS, name), name, "EGFR")[0] == ("TCGA-AA-0001", -1)


def test_real_mafs_of_the_gdc_and_of_metabric(lab, data):
    for path in sorted((data / "formats/maf").iterdir()):
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        header, *cells = (line.split("\t") for line in lines if not line.startswith("#"))
        ids = [row[header.index("Tumor_Sample_Barcode")] for row in cells]
        names = sorted(set(ids))
        folder = lab.folder / path.name / "download"
        folder.mkdir(parents=True)
        shutil.copy(path, folder / "own.maf.gz")
        text = f"gene {' '.join(names)}\n TP53 {' '.join(['50'] * len(names))}"
        con = lab.load(text, mutations=folder.parent)
        assert value(con, "SELECT count(*) FROM mutations") == len(ids)


def test_a_repeated_option_drops_no_file(lab):
    files = [word for name in ("a.maf", "b.maf") for word in ("--mutations", lab.write(name, ""))]
    assert (
        "takes one path or frame, not 2" in cli("import", lab.study, "--cohort", "C", *files).stderr
    )


def test_what_a_further_assay_loses_is_counted_and_named(lab):
    lab.load("gene a b\n G 10 50")
    nameless = "\t1\t2\n" * 7
    values = lab.write("protein.txt", f"gene\ta\tb\nP\t1\t2\n{nameless}Q\t3\t4\nMeasured in 2020\n")
    lab.load(assay="protein", values=values, unit="as-given")
    assert "Left out of protein: 7 rows (no gene id): 'row 2'," in str(lab.report)
    assert "1 row (a remark, not a gene): 'Measured in 2020'." in str(lab.report)
