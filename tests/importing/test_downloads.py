"""Downloads from cBioPortal and the GDC, with all that comes in them."""

import io
import tarfile
import zipfile

import pytest
from helpers import column, rows

from comi_sql.importing.readers.expression import read_expression
from comi_sql.importing.readers.matrix import Request

A, B, C = (f"TCGA-AA-000{i}" for i in (1, 2, 3))
MATRIX = f"gene {A}-01A {B}-01A {C}-01A\n G 50 60 70"


def write(lab, name, text):
    """As `lab.write` does a .tsv file, under any name."""
    return lab.write(name, lab.write("draft.tsv", text).read_text())


@pytest.mark.parametrize("given", ["cb", "cb/{}"])
@pytest.mark.parametrize(
    ("tumors", "normals"),
    [
        ("data_mrna_seq_v2_rsem.txt", "normals/data_mrna_seq_v2_rsem_normal_samples.txt"),
        ("data_mrna_seq_v2_rsem.txt", "data_mrna_seq_v2_rsem_normal_samples.txt"),
        (
            "data_RNA_Seq_v2_expression_median.txt",
            "normals/data_RNA_Seq_v2_mRNA_median_normals.txt",
        ),
    ],
)
def test_a_studys_normals_are_joined_to_its_tumors(lab, tumors, normals, given):
    header = "Hugo_Symbol Entrez_Gene_Id"
    write(lab, f"cb/{tumors}", f"{header} T1 T2\n TP53 7157 50 60\n CDK1 983 7 8\n MYC 4609 1 2")
    write(lab, f"cb/{normals}", f"{header} N1\n EGFR 1956 4\n CDC2 983 3\n TP53 7157 9")
    write(
        lab, "cb/normals/data_mrna_seq_v2_rsem_normal_samples_zscores_ref_normal_samples.txt", "x"
    )
    write(lab, "cb/data_clinical_sample.txt", "PATIENT_ID SAMPLE_ID\n P1 T1\n P2 T2")
    con = lab.load(lab.folder / given.format(tumors), unit="rsem")
    query = (
        "SELECT gene, state, list(value ORDER BY sample) FROM expression GROUP BY ALL ORDER BY ALL"
    )
    assert rows(con, query) == [
        ("CDK1", "normal", [3]),
        ("CDK1", "tumor", [7, 8]),
        ("MYC", "normal", [None]),
        ("MYC", "tumor", [1, 2]),
        ("TP53", "normal", [9]),
        ("TP53", "tumor", [50, 60]),
    ]


@pytest.mark.parametrize(
    ("name", "profile", "value", "unit"),
    [
        ("read_counts", "mRNA expression (read counts)", 50, "counts"),
        ("rpkm", "mRNA expression (RNA Seq read counts)", 50, "counts"),
        ("rpkm", "mRNA expression (RNA Seq read counts)", 50.5, None),
        ("fpkm", "mRNA expression (FPKM-UQ)", 50.5, "fpkm-uq"),
        ("fpkm_uq", "mRNA expression", 50.5, "fpkm-uq"),
        ("fpkm", "Upper quartile normalized FPKM", 50.5, "fpkm-uq"),
        ("fpkm", "mRNA expression (FPKM)", 50.5, "fpkm"),
        ("fpkm", "mRNA expression (log2 FPKM)", 5.5, None),
    ],
)
def test_a_profiles_unit(lab, name, profile, value, unit):
    file = f"data_mrna_seq_{name}.txt"
    write(lab, f"cb/{file}", f"Hugo_Symbol T1\n TP53 {value}")
    lab.write("cb/meta_mrna.txt", f"profile_name: {profile}\ndata_filename: {file}\n")
    assert read_expression(lab.folder / "cb", Request(lab.folder)).implied_unit == unit


@pytest.mark.parametrize(("unit", "file"), [(None, "read_counts"), ("tpm", "tpm")])
def test_of_several_profiles_the_unit_picks_one(lab, unit, file):
    for name in ("fpkm", "read_counts", "tpm"):
        write(lab, f"cb/data_mrna_seq_{name}.txt", "Hugo_Symbol T1\n TP53 50")
    lab.write("cb/meta_study.txt", "name: A study\n")
    expression = read_expression(lab.folder / "cb", Request(lab.folder, unit))
    assert expression.name == f"data_mrna_seq_{file}.txt"


@pytest.mark.parametrize(
    ("header", "stages"),
    [
        ("clinical_stage", ["Stage IIIC1", "Stage IB", "Stage IV"]),
        ("diagnoses.figo_stage", ["Stage IIIA1(i)", "Stage IA2", "Stage IVB"]),
        ("ann_arbor_clinical_stage.diagnoses", ["Stage IIIS", "Stage IE", "4B"]),
        ("masaoka_stage", ["III", "I", "IVa"]),
    ],
)
def test_every_system_of_staging_gives_a_stage(lab, header, stages):
    lines = zip((A, B, C), ("Stage II", "'--", "'--"), stages, strict=True)
    text = "\n".join([f"patient,ajcc_pathologic_stage,{header}", *map(",".join, lines)])
    con = lab.load(MATRIX, clinical=lab.write("c.csv", text))
    assert column(con, "SELECT stage FROM patients ORDER BY patient") == ["III", "I", "IV"]


GDC = {
    "clinical.tsv": "cases.case_id cases.submitter_id demographic.gender demographic.sex_at_birth "
    "demographic.vital_status demographic.days_to_death diagnoses.days_to_last_follow_up\n"
    f"u1 {A} '-- male Dead 487 '--\nu2 {B} '-- female Alive '-- '--\nu3 {C} male '-- Alive '-- 200",
    "follow_up.tsv": "cases.case_id cases.submitter_id follow_ups.days_to_follow_up\n"
    f"u1 {A} 300\nu2 {B} 974\nu2 {B} '--\nu2 {B} 12\nu3 {C} 100",
    "exposure.tsv": "cases.case_id cases.submitter_id",
}
FOLLOW_UP = "SELECT sex, round(months * 30.4375), event FROM patients NATURAL JOIN survival ORDER BY patient"


@pytest.mark.parametrize(
    "given", [["c.tar.gz"], ["c.zip"], ["gdc"], ["gdc/clinical.tsv"], ["visits.tsv", "cases.tsv"]]
)
def test_the_gdcs_visits_give_the_last_contact(lab, given):
    paths = [lab.write(f"gdc/{name}", text) for name, text in GDC.items()]
    lab.write("cases.tsv", GDC["clinical.tsv"])
    lab.write("visits.tsv", GDC["follow_up.tsv"])
    with (
        tarfile.open(lab.folder / "c.tar.gz", "w:gz") as tarred,
        zipfile.ZipFile(lab.folder / "c.zip", "w") as zipped,
    ):
        for path in paths:
            tarred.add(path, f"./{path.name}")
            zipped.write(path, f"gdc/{path.name}")
    con = lab.load(MATRIX, clinical=[lab.folder / name for name in given])
    assert rows(con, FOLLOW_UP) == [("Male", 487, 1), ("Female", 974, 0), ("Male", 200, 0)]


def test_a_download_with_no_visits_or_only_visits(lab):
    path = lab.folder / "c.tar.gz"
    with tarfile.open(path, "w:gz") as tarred:
        for name, text in (GDC | {"follow_up.tsv": GDC["follow_up.tsv"].split("\n")[0]}).items():
            content = text.replace(" ", "\t").encode()
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tarred.addfile(member, io.BytesIO(content))
    assert rows(lab.load(MATRIX, clinical=path), FOLLOW_UP) == [("Male", 487, 1), ("Male", 200, 0)]
    lab.refuses("has visits and no vital status", clinical=GDC["follow_up.tsv"])
    path.write_bytes(path.read_bytes()[:60])
    lab.refuses("c.tar.gz is cut off or damaged", clinical=path)
