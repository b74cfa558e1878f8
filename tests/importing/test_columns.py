"""A cohort's disease, and columns that are renamed, added later, or given for each sample."""

import pytest
from helpers import cli, column, rows, value

from comi_sql.engine.connection import study_of

TWO = "gene a b\n X 1 2"
T1, T2, N1, N2 = "TCGA-A2-0001-01A", "TCGA-BH-0002-01A", "TCGA-A2-0001-11A", "TCGA-BH-0002-11A"
PAIRS = f"gene {T1} {T2} {N1} {N2}\n X 1 2 3 4"


def by_sample(con, name):
    return dict(rows(con, "SELECT sample, text FROM attributes WHERE name = ?", name))


def test_the_spellings_of_a_disease_are_one(lab):
    lab.load(PAIRS, "TCGA")
    assert "Disease   breast cancer" in str(lab.report)
    given = ["breast", "Breast Invasive Carcinoma", "TCGA-BRCA", "gbm", "Glioblastoma multiforme"]
    for place, name in enumerate([*given, "Ewing's sarcoma", "ewing's  SARCOMA", None]):
        con = lab.load(TWO, f"U{place}", disease=name)
    expected = [*["breast cancer"] * 4, *["glioblastoma"] * 2, *["Ewing's sarcoma"] * 2, None]
    assert column(con, "SELECT disease FROM cohorts ORDER BY cohort") == expected
    assert study_of(con).cohort("U3").disease == "glioblastoma"


@pytest.mark.parametrize(
    ("clinical", "disease"),
    [
        ("patient type\n a LIHC\n b LIHC", "hepatocellular carcinoma"),
        ("patient type\n a biopsy\n b biopsy", None),
        ("patient project_id\n a TCGA-GBM\n b TCGA-LGG", "glioma"),
        ("patient project_id\n a TCGA-GBM\n b TCGA-BRCA", None),
        ("patient CANCER_TYPE ONCOTREE_CODE\n a Glioma GBM\n b Glioma GBM", "glioblastoma"),
        ("patient CANCER_TYPE\n a Retinoblastoma\n b Retinoblastoma", "Retinoblastoma"),
    ],
)
def test_a_table_tells_the_disease(lab, clinical, disease):
    assert value(lab.load(TWO, clinical=clinical), "SELECT disease FROM cohorts") == disease


def test_a_cbioportal_study_tells_its_disease_and_the_user_has_the_last_word(lab):
    lab.write("st/meta_study.txt", "type_of_cancer: prad\n")
    folder = lab.write("st/data_mrna_seq_rsem.txt", "Hugo_Symbol\ta\tb\nX\t100\t200\n").parent
    assert value(lab.load(folder), "SELECT disease FROM cohorts") == "prostate cancer"
    lab.load(disease="CRPC")
    con = lab.load(clinical="patient type\n a PRAD\n b PRAD")
    assert value(con, "SELECT disease FROM cohorts") == "CRPC"
    assert value(lab.load(disease=""), "SELECT disease FROM cohorts") is None


def test_columns_are_renamed_at_import_and_afterwards(lab):
    options = {
        "samples": "sample Plate\n a 1\n b 2",
        "clinical": "patient er_status\n a pos\n b neg",
    }
    con = lab.load(TWO, rename={"ER.status": "ER", "plate": "batch"}, **options)
    assert by_sample(con, "er") == {"a": "pos", "b": "neg"}
    done = cli("import", lab.study, "--cohort", "C", "--rename", "er=batch", "--rename", "batch=er")
    assert done.returncode == 0
    con = lab.load(clinical="patient ESTROGEN\n a neg", rename={"estrogen": "batch"})
    assert by_sample(con, "batch") == {"a": "neg", "b": "neg"}
    assert rows(con, "SELECT er FROM samples ORDER BY sample") == [(1,), (2,)]
    lab.refuses("there is no column 'bach'. They are: 'batch'", rename={"bach": "x"})
    lab.refuses("there is a column 'ER' already", rename={"batch": "ER"})
    lab.refuses("'state' is a column of every cohort", rename={"batch": "state"})


@pytest.mark.parametrize("header", ["sample", "barcode"])
@pytest.mark.parametrize("is_later", [False, True])
def test_values_by_sample_stay_with_their_sample(lab, header, is_later):
    table = f"{header} batch purity age\n {T1} A 0.8 50\n {T2[:-1]} A 0.6 60\n {N1} B _ _"
    con = lab.load(PAIRS, clinical=() if is_later else table)
    con = lab.load(clinical=table if is_later else "patient smoker\n TCGA-A2-0001 yes")
    assert by_sample(con, "batch") == {T1: "A", T2: "A", N1: "B"}
    assert by_sample(con, "purity") == {T1: "0.8", T2: "0.6"}
    assert by_sample(con, "age") == {T1: "50", N1: "50", T2: "60", N2: "60"}
    assert rows(con, "SELECT batch, purity FROM patients ORDER BY patient") == [
        ("A", 0.8),
        ("A", 0.6),
    ]

    con = lab.load(clinical="patient batch\n TCGA-BH-0002 C")
    assert by_sample(con, "batch") == {T1: "A", T2: "C", N1: "B", N2: "C"}
    con = lab.load(clinical="patient age\n TCGA-BH-0002 61", replace=True)
    assert by_sample(con, "batch") == {}


def test_samples_adds_columns_to_a_cohort(lab):
    lab.load(PAIRS, clinical="patient grade\n TCGA-A2-0001 G1\n TCGA-BH-0002 G2")
    lab.load(samples=f"sample state run grade\n {T1} tumor r1 G3\n {N1} normal r2 _")
    con = lab.load(samples=f"id run\n {T2} r3\n {N1} _")
    assert by_sample(con, "run") == {T1: "r1", T2: "r3", N1: "r2"}
    assert by_sample(con, "grade") == {T1: "G3", N1: "G1", T2: "G2", N2: "G2"}
    assert by_sample(lab.load(samples=f"id run\n {T2} r4", replace=True), "run") == {T2: "r4"}
    lab.refuses("'tumor', where the cohort has 'normal'", samples=f"sample state x\n {N1} tumor 1")
    lab.refuses("No sample id is in both", samples="sample x\n other 1")


def test_a_column_that_cohorts_keep_in_different_tables_is_in_both_views(lab):
    lab.load(PAIRS, "A", clinical="patient age\n TCGA-A2-0001 70\n TCGA-BH-0002 50")
    table = "sample patient state Age\n a p tumor 65\n b p normal 66\n c q tumor 40"
    con = lab.load("gene a b c\n X 1 2 3", "B", samples=table)
    older = "SELECT {} FROM {} WHERE cohort = ? AND age > 60 ORDER BY ALL"
    assert column(con, older.format("sample", "samples"), "A") == [T1, N1]
    assert column(con, older.format("sample", "samples"), "B") == ["a", "b"]
    assert rows(con, older.format("patient, age", "patients"), "B") == [("p", 65)]
    assert rows(con, older.format("patient, age", "patients"), "A") == [("TCGA-A2-0001", 70)]


def test_new_expression_keeps_what_still_matches_its_samples(lab):
    samples = "sample patient state batch\n a P tumor x\n b Q tumor y\n n P normal x"
    clinical = "patient age OS_MONTHS OS_STATUS\n P 60 5 1\n Q 70 9 0"
    lab.load("gene a b n\n X 1 2 3", samples=samples, clinical=clinical, disease="CRPC")
    lab.load(assay="protein", values=lab.write("p.tsv", "gene a b\n X -1 2\n Y 3 4"))
    lab.load(mutations=lab.write("m.tsv", "gene sample effect\n X a Nonsense\n X b Nonsense"))
    con = lab.load("gene n b\n Z 5 6")
    assert rows(con, "SELECT sample, patient, state, batch, mutation_burden FROM samples") == [
        ("b", "Q", "tumor", "y", 1),
        ("n", "P", "normal", "x", None),
    ]
    assert rows(con, "SELECT patient, months FROM survival") == [("Q", 9)]
    assert by_sample(con, "age") == {"b": "70", "n": "60"}
    protein = "SELECT gene, sample, value FROM assay_values('C', assay := 'protein') ORDER BY ALL"
    assert rows(con, protein) == [("X", "b", 2), ("Y", "b", 4)]
    assert rows(con, "SELECT gene, sample, patient FROM mutations") == [("X", "b", "Q")]
    assert value(con, "SELECT disease FROM cohorts") == "CRPC"
    assert "the assay 'protein' of 1 of its 2 samples" in str(lab.report)
    assert len(rows(con, "FROM sources")) == 5

    con = lab.load("gene other\n Z 5")
    assert rows(con, "SELECT assay FROM assays") == [("expression",)]
    assert "Gone with the earlier cohort: OS, the clinical columns 'age'" in str(lab.report)


def test_the_same_tables_again_are_a_correction_and_lost_survival_is_named(lab):
    options = {
        "clinical": "patient t e\n a 5 1\n b 9 0",
        "time": "t",
        "event": "e",
        "time_unit": "months",
    }
    lab.load(TWO, **options)
    con = lab.load(TWO, endpoint="PFS", **options)
    assert value(con, "SELECT endpoints FROM cohorts") == ["PFS"]
    lab.load(clinical="patient PFS_MONTHS PFS_STATUS\n a 5 1", replace=True)
    assert "Patients who had PFS and now have none (1): 'b'." in str(lab.report)
