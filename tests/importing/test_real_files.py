"""Every real download is read, and spot values equal the file's, read here in the plainest way."""

import csv
import gzip

import numpy as np
import polars as pl
import pytest
from helpers import column, rows, value

CDR = "clinical/TCGA-CDR-SupplementalTableS1.xlsx"


def table(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return [
            row for row in csv.reader(file, delimiter="\t") if row and row[0][:1] not in ("#", "!")
        ]


def stored(con, gene_id):
    query = "SELECT sample, value FROM expression WHERE gene = (SELECT gene FROM genes WHERE gene_id = ?)"
    return dict(rows(con, query, gene_id))


def number(cell):
    return np.nan if cell in ("NA", "null") else float(cell)


@pytest.mark.parametrize(
    ("name", "options", "genes", "samples", "linear"),
    [
        ("cohorts/gbm_uq.tsv.gz", {"unit": "rsem"}, 20_124, {"tumor": 154, "normal": 5}, float),
        (
            "cohorts/TCGA-GBM.legacy_rsem_normalized.tsv.gz",
            {"unit": "rsem"},
            20_531,
            {"tumor": 154, "recurrent": 13, "repeat": 2},
            float,
        ),
        (
            "formats/xena/KIRC_miRNA_HiSeq_gene.gz",
            {"logged": True},
            2048,
            {"tumor": 240, "normal": 70, "repeat": 1},
            lambda x: 2**x - 1,
        ),
        (
            "formats/cbioportal/study_es_0_data_expression_median.txt",
            {"unit": "log2"},
            6,
            {"tumor": 526},
            np.exp2,
        ),
        (
            "formats/geo/GSE14520-GPL571_series_matrix.txt.gz",
            {"unit": "log2"},
            22_268,
            {"tumor": 22, "normal": 21},
            np.exp2,
        ),
        (
            "formats/gct/Leukemia_hgu95av2.gct.gz",
            {"unit": "intensity"},
            12_564,
            {"sample": 48},
            lambda x: max(x, 0),
        ),
    ],
)
def test_matrices(lab, data, name, options, genes, samples, linear):
    con = lab.load(data / name, **options)
    assert (lab.report.genes, lab.report.samples) == (genes, samples)
    header, *body = (row for row in table(data / name) if len(row) > 2)
    for row in (body[0], body[len(body) // 2], body[-1]):
        cells = dict(zip(header, row, strict=True))
        ours = stored(con, row[0])
        theirs = [linear(number(cells[sample])) for sample in ours]
        np.testing.assert_allclose(np.array(list(ours.values()), float), theirs, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "skip", "step", "samples"),
    [
        (
            "cohorts/TCGA-GBM.htseq_counts.tsv.gz",
            0,
            1,
            {"tumor": 154, "normal": 5, "recurrent": 13, "repeat": 2},
        ),
        ("cohorts/TCGA-CHOL.htseq_counts.tsv.gz", 0, 1, {"tumor": 36, "normal": 9}),
        (
            "cohorts/TCGA-READ.legacy_rsem_raw_count.tsv.gz",
            0,
            1,
            {"tumor": 94, "normal": 10, "recurrent": 1},
        ),
        ("formats/firehose/KIRC_miRNAseq_two_header_rows.head200.txt.gz", 1, 3, {"tumor": 267}),
    ],
)
def test_counts(lab, data, name, skip, step, samples):
    options = {"unit": None, "reference_genes": ["hsa-let-7b"]} if skip else {"unit": "counts"}
    con = lab.load(data / name, **options)
    assert lab.report.samples == samples
    header, *body = table(data / name)
    body = [row for row in body[skip:] if not row[0].startswith("__")]
    kept = column(con, "SELECT sample FROM samples")
    counts = np.array([row[1::step] for row in body], float)[
        :, list(map(header[1::step].index, kept))
    ]
    query = """SELECT sample, count FROM raw_counts('C')
        WHERE gene = (SELECT gene FROM genes WHERE gene_id = ?)"""
    for i in (0, 100, len(body) - 1):
        ours = dict(rows(con, query, body[i][0]))
        assert [ours[sample] for sample in kept] == pytest.approx(counts[i], rel=1e-6)


def test_the_brca_counts(real):
    query = "SELECT genes, tumors, normals, samples FROM cohorts WHERE cohort = 'BRCA'"
    assert rows(real, query) == [(60_483, 1091, 113, 1222)]
    # The file's first sample has 651 and 1877 counts of these genes.
    query = """SELECT value FROM expression WHERE cohort = 'BRCA' AND sample = 'TCGA-3C-AAAU-01A'
        AND gene IN ('TSPAN6', 'DPM1') ORDER BY gene DESC"""
    first, second = column(real, query)
    assert first / second == pytest.approx(651 / 1877)


def test_gdc_htseq_folder(lab, data):
    folder = data / "formats/gdc_htseq"
    con = lab.load(
        folder, unit=None, genes=data / "annotation/gencode.v22.annotation.gene.probeMap.gz"
    )
    samples = {row[1]: row[6] for row in table(next(folder.glob("*.tsv")))}
    ours = stored(con, "ENSG00000167578.15")
    assert len(ours) == 3
    other = stored(con, "ENSG00000000003.13")
    for path in folder.glob("*/*.gz"):
        sample = samples[path.name]
        cells = {gene: float(cell) for gene, cell in table(path)}
        assert ours[sample] / other[sample] == pytest.approx(
            cells["ENSG00000167578.15"] / cells["ENSG00000000003.13"]
        )
    assert rows(con, "SELECT chromosome FROM genes WHERE gene = 'XIST'") == [("X",)]


def test_gdc_star_folder(lab, data):
    files = sorted((data / "formats/gdc_star").glob("*/*.gz"))
    sheet = pl.DataFrame({"File Name": [path.name for path in files], "Sample ID": list("abc")})
    con = lab.load(data / "formats/gdc_star", unit="tpm", samples=sheet, protein_coding=True)
    theirs = [float(table(path)[5][6]) / float(table(path)[7][6]) for path in files]
    query = "SELECT value FROM expression WHERE gene = ? ORDER BY sample"
    assert np.divide(column(con, query, "TSPAN6"), column(con, query, "DPM1")) == pytest.approx(
        theirs
    )
    assert 19_000 < lab.report.genes < 20_500


def test_legacy_rsem_folder(lab, data):
    con = lab.load(data / "formats/legacy_rsem", unit=None)
    assert stored(con, "?|10431") == {"TCGA-06-0171-02A-11R-2005-01": pytest.approx(366.0939)}


def test_geo_characteristics_and_probe_symbols(lab, data):
    genes = [data / "annotation/GPL3921_probe_to_symbol.txt", data / "annotation/hgnc_genes.tsv.gz"]
    con = lab.load(next((data / "formats/geo").iterdir()), unit="log2", genes=genes)
    query = "SELECT state, patient FROM samples WHERE sample = 'GSM362951'"
    assert rows(con, query) == [("normal", "03-212B")]
    assert value(con, "SELECT gene FROM genes WHERE gene_id = '1294_at'") == "UBA7"
    assert "CAP2" in column(con, "SELECT gene FROM comi_scores('C') WHERE rank <= 300")


def test_classes_and_sample_files(lab, data):
    folder = data / "formats"
    con = lab.load(
        folder / "gct/Leukemia_hgu95av2.gct.gz",
        unit="intensity",
        samples=folder / "gct/Leukemia.cls",
    )
    assert rows(con, "SELECT DISTINCT sample[:3], class FROM samples ORDER BY 1") == [
        ("ALL", "ALL"),
        ("AML", "AML"),
    ]
    con = lab.load(
        folder / "cbioportal/study_es_0_data_expression_median.txt",
        unit="log2",
        samples=folder / "cbioportal/study_es_0_data_clinical_samples.txt",
    )
    assert value(con, "SELECT subtype FROM samples WHERE patient = 'TCGA-A1-A0SK'") == "basal-like"


def test_a_cbioportal_folder(lab, data):
    for path in (data / "formats/cbioportal").glob("kirc_*"):
        lab.write(f"kirc/{path.name.removeprefix('kirc_')}", path.read_text())
    lab.write("kirc/data_mrna_seq_v2_rsem.txt", "Hugo_Symbol\tTCGA-3Z-A93Z-01\nVHL\t500\n")
    con = lab.load(lab.folder / "kirc", unit=None)
    assert rows(con, "SELECT unit, grade, age, stage FROM cohorts, samples, patients") == [
        ("rsem", "G2", 69, "I")
    ]


@pytest.mark.parametrize(
    ("name", "patient", "days", "event", "facts"),
    [
        ("clinical/brca_clinical_patient.txt", "TCGA-3C-AALI", 4007.7, 0, ("Female", 50, "II")),
        ("clinical/coad_clinical_patient.txt", "TCGA-4N-A93T", 146.1, 0, ("Male", 67, "III")),
        ("clinical/gbm_clinical_patient.txt", "TCGA-02-2466", 511.3, 1, None),
        ("clinical/lihc_clinical_patient.txt", "TCGA-2Y-A9GS", 724.5, 1, ("Male", 58, "IV")),
        (CDR, "TCGA-OR-A5J1", 1355, 1, ("Male", 58, "II")),
        ("formats/xena/KIRC_clinicalMatrix.gz", "TCGA-3Z-A93Z", 385, 0, ("Male", 69, "I")),
        ("formats/xena/gdc_pancan_survival_export.tsv.gz", "TCGA-WB-A80P", 9634, 0, None),
        (
            "formats/firehose/KIRC.clin.merged.picked.txt",
            "TCGA-A3-3325",
            1170,
            1,
            ("Male", 52, "I"),
        ),
        (
            "formats/gdc_clinical/LIHC_clinical.2025.tsv.gz",
            "TCGA-DD-AAVP",
            2752,
            0,
            ("Male", 48, "I"),
        ),
        ("formats/gdc_clinical/LUSC_clinical.2020.tsv", "TCGA-43-5670", 849, 0, ("Male", 70, "II")),
    ],
)
def test_clinical_files(lab, data, name, patient, days, event, facts):
    con = lab.load(f"gene {patient}-01A\n G 50", clinical=data / name)
    query = "SELECT round(months * 30.4375, 1), event FROM survival WHERE endpoint = 'OS'"
    assert rows(con, query) == [(days, event)]
    assert facts is None or rows(con, "SELECT sex, age, stage FROM patients") == [facts]


def test_the_workbook_gives_all_four_endpoints(lab, data):
    lab.load(data / "cohorts/TCGA-CHOL.htseq_counts.tsv.gz", unit=None, clinical=data / CDR)
    assert list(lab.report.survival) == ["OS", "DSS", "PFI", "DFI"]
    assert lab.report.survival["OS"] == (36, 18)


def test_a_gdc_sample_sheet_as_the_sample_table(lab, data):
    sheet = data / "formats/gdc_clinical/LUSC_gdc_sample_sheet.2020-02-13.tsv"
    con = lab.load("gene TCGA-33-6737-01A TCGA-33-6737-11A\n G 50 60", samples=sheet)
    assert column(con, 'SELECT "Sample Type" FROM samples') == [
        "Primary Tumor",
        "Solid Tissue Normal",
    ]
