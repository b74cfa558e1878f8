"""What a lab has in hand: a quantifier's folders, a GEO series, DepMap's files and saved objects."""

import functools
import gzip
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import FIXTURES, column, rows

from comi_sql import ComiError
from comi_sql.importing.readers.expression import read_expression
from comi_sql.importing.readers.matrix import Request

VALUES = "SELECT gene, list(value ORDER BY sample) FROM expression GROUP BY 1 ORDER BY 1"


@pytest.fixture
def lab(lab):
    """These files state their unit, so it is not the usual one of the tests."""
    lab.load = functools.partial(lab.load, unit="tpm")
    return lab


def read(source, scratch, **request):
    """A reader's unit, and its values by gene and sample."""
    found = read_expression(source, Request(scratch, **request))
    values = found.matrix.read(range(found.matrix.height)).tolist()
    by_sample = (dict(zip(found.samples, row, strict=True)) for row in values)
    genes = dict(zip(found.gene_columns["gene_id"], by_sample, strict=True))
    return found.unit or found.implied_unit, genes


TRANSCRIPTS = ["ENST01.2", "ENST02.1", "ENST03.4", "ENST04.1"]
READS = {"A": [10, 5.5, 200, 1], "B": [20, 0, 100, 2]}
TX2GENE = "ENST01.2,TP53\nENST02.1,TP53\nENST03.4,MYC\n"
COUNTS = {"TP53": {"A": 15.5, "B": 20}, "MYC": {"A": 200, "B": 100}}
PROGRAMS = {
    "{}/quant.sf": ("Name Length EffectiveLength TPM NumReads", "{0} 9 8 {2} {1}"),
    "{}_quant/quant.sf": ("Name Length EffectiveLength TPM NumReads", "{0} 9 8 {2} {1}"),
    "{}/kallisto/abundance.tsv": ("target_id length eff_length est_counts tpm", "{0} 9 8 {1} {2}"),
    "{}.isoforms.results": ("transcript_id gene_id expected_count TPM", "{0} other {1} {2}"),
}


def write_outputs(lab, pattern="{}/quant.sf", transcripts=TRANSCRIPTS):
    header, line = PROGRAMS[pattern]
    for sample, reads in READS.items():
        lines = [line.format(t, n, 2 * n) for t, n in zip(transcripts, reads, strict=True)]
        lines = lines if sample == "A" else lines[::-1]
        lab.write(f"out/{pattern.format(sample)}", "\n".join([header, *lines]).replace(" ", "\t"))
    return lab.folder / "out"


@pytest.mark.parametrize("pattern", PROGRAMS)
def test_transcripts_are_summed_to_genes(lab, pattern):
    folder, table = write_outputs(lab, pattern), lab.write("t.csv", TX2GENE)
    assert read(folder, lab.folder, tx2gene=table) == ("counts", COUNTS)
    con = lab.load(folder, tx2gene=table)
    assert rows(con, VALUES) == [("MYC", [400, 200]), ("TP53", [31, 40])]
    assert rows(con, "SELECT id, reason FROM exclusions") == [("ENST04.1", "not in t.csv")]
    assert column(con, "SELECT file FROM sources") == ["out", "t.csv"]


@pytest.mark.parametrize(
    "table",
    [
        "TXNAME,GENEID\n" + TX2GENE,
        TX2GENE.replace("TP53", "tp53", 1),
        "Gene name\tTranscript stable ID\nTP53\tENST01\nTP53\tENST02\nMYC\tENST03\n",
        '"","TXNAME","GENEID"\n"1","ENST01.9","TP53"\n"2","ENST02.1","TP53"\n"3","ENST03","MYC"\n',
        '"tx" "gene"\n"1" "ENST01" "TP53"\n"2" "ENST02" "TP53"\n"3" "ENST03" "MYC"\n',
    ],
)
def test_tables_of_transcripts(lab, table):
    assert read(write_outputs(lab), lab.folder, tx2gene=lab.write("t.txt", table))[1] == COUNTS


def test_the_genes_may_come_with_the_files(lab):
    folder = write_outputs(lab)
    lab.refuses("Salmon counts transcripts.*--tx2gene", folder)
    lab.write("out/tx2gene.tsv", "ENST01 ENSG01 TP53\n ENST02 ENSG01 TP53\n ENST03 ENSG02 MYC")
    right = [("MYC", [400, 200]), ("TP53", [31, 40])]
    assert rows(lab.load(folder), VALUES) == right
    (folder / "tx2gene.tsv").unlink()
    genes = ["ENSG01|-|-|a|TP53", "ENSG01|-|-|b|TP53", "ENSG02|-|-|c|MYC"]
    names = [f"{t}|{g}|9|protein_coding|" for t, g in zip(TRANSCRIPTS, genes, strict=False)]
    assert rows(lab.load(write_outputs(lab, transcripts=[*names, "decoy"])), VALUES) == right


def test_a_file_that_went_through_a_spreadsheet(lab):
    path = write_outputs(lab) / "B/quant.sf"
    path.write_text(path.read_text().replace("\t", ",").replace("NumReads", "numreads "), "utf-16")
    assert read(lab.folder / "out", lab.folder, tx2gene=lab.write("t.csv", TX2GENE))[1] == COUNTS


def test_rsems_genes_need_no_table(lab):
    folder = write_outputs(lab, "{}.isoforms.results")
    assert read(folder, lab.folder)[1] == {"other": {"A": 216.5, "B": 122}}
    for sample, count in (("A", 7), ("B", 9)):
        text = f"gene_id\ttranscript_id(s)\texpected_count\tTPM\tFPKM\nMYC\ta,b\t{count}\t1\t2\n"
        (folder / f"{sample}.rsem.genes.results.gz").write_bytes(gzip.compress(text.encode()))
    assert read(folder, lab.folder) == ("counts", {"MYC": {"A": 7, "B": 9}})
    assert read(folder, lab.folder, unit="fpkm") == ("fpkm", {"MYC": {"A": 2, "B": 2}})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "NM_1,TP53\nNM_2,MYC\n", "has none of the transcripts"),
        ("t.csv", "ENST01,TP53\nENST02,TP53\n", "lacks the transcripts that have 90%"),
        ("t.csv", TX2GENE + "ENST01,MYC\n", "gives 'ENST01' two genes"),
        ("out/B/quant.sf", "Name\tTPM\nENST01.2\t1\n", "B/quant.sf and A/quant.sf do not have"),
        ("out/B/quant.sf", "Name\tTPM\nENST01.2\t\n", "B/quant.sf, row 'ENST01.2'"),
        ("out/C/abundance.tsv", "a b", "the output of 'Salmon', 'kallisto'"),
    ],
)
def test_faults_in_a_folder_are_named(lab, name, text, message):
    folder, table = write_outputs(lab), lab.write("t.csv", TX2GENE)
    lab.write(name, text)
    lab.refuses(message, folder, tx2gene=table)


def series(*lines):
    return "\n".join(
        [
            '!Sample_geo_accession\t"GSM1"\t"GSM2"',
            *('!Sample_{}\t"{}"\t"{}"'.format(*line) for line in lines),
            '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"',
            "7157\t7\t8\n4609\t5\t6\n1956\t4\t3\n!series_matrix_table_end\n",
        ]
    )


@pytest.mark.parametrize(
    "lines",
    [
        [("characteristics_ch1", "age: 60; sex: F; drug: a, b", "age: 70; sex: M; drug: c")],
        [("characteristics_ch1", "age:60,sex:F,drug:a, b", "age:70,sex:M,drug:c")],
        [("characteristics_ch1", "age=60; sex=F; drug=a, b", "drug=c; sex=M; age=70")],
        [
            ("characteristics_ch1", "sex: pooled", "sex: pooled"),
            ("characteristics_ch2", "age: 60", "sex: M"),
            ("characteristics_ch2", "sex: F", "age: 70"),
            ("characteristics_ch2", "drug: a, b", "drug: c"),
        ],
    ],
)
def test_a_series_characteristics(lab, lines):
    con = lab.load(lab.write("GSE1.txt", series(*lines)), unit="log2")
    assert rows(con, "SELECT age, sex, drug FROM samples ORDER BY sample") == [
        (60, "F", "a, b"),
        (70, "M", "c"),
    ]


def test_a_characteristic_may_explain_its_codes(lab):
    name = "dead (0: no, 1: yes)"
    text = series(("characteristics_ch1", f"{name}: 1; taken: Monday, at 10:30", f"{name}: 0"))
    table = read_expression(lab.write("GSE1.txt", text), Request(lab.folder)).sample_table
    assert table.columns[name] == ["1", "0"]
    assert table.columns["taken"] == ["Monday, at 10:30", ""]


@pytest.mark.parametrize(
    "table",
    [
        'ID\tGene Title\tGene Symbol\n7157\t"5 prime\tRFC2\n4609\tb\tDDR1 /// MIR4640\n1956\t\t---',
        "ID\tgene_assignment\n7157\tNM_1 // RFC2 // a /// NM_2 // RFC2 // a\n"
        "4609\tNM_3 // DDR1 // b /// NR_4 // MIR4640 // c\n1956\t---",
    ],
)
def test_a_platform_names_probes_that_have_one_gene(lab, table):
    head = "^PLATFORM = GPL1\n" + "!Platform_sample_id = GSM1\n" * 20_000 + "#ID = probe\n"
    whole = f"{head}!platform_table_begin\n{table}\n"
    end = "!platform_table_end\n^SAMPLE = GSM1\nID_REF\tVALUE\n1956\t4\n"
    matrix = lab.write("GSE1.txt", series())
    con = lab.load(matrix, logged=False, genes=lab.write("GPL1.soft", whole + end))
    assert rows(con, VALUES) == [("1956", [4, 3]), ("4609", [5, 6]), ("RFC2", [7, 8])]
    assert "gave a symbol to 1 of 3" in str(lab.report)
    assert "several genes (1)" in str(lab.report)
    lab.refuses("is cut off", matrix, unit="log2", genes=lab.write("GPL1.soft", whole))


def test_depmaps_files(lab):
    text = ",TP53 (7157),MYC (4609)\nACH-000001,1,7\nACH-000002,2,3\n"
    right = [("MYC", [127, 7]), ("TP53", [1, 3])]
    lab.refuses("--samples-in-rows", lab.write("e.csv", text))
    assert rows(lab.load(lab.folder / "e.csv", samples_in_rows=True, logged=True), VALUES) == right
    models = "ModelID OncotreeLineage\n ACH-000002 Lung\n ACH-000001 Ovary\n ACH-000003 Skin"
    path = lab.write("OmicsExpressionProteinCodingGenesTPMLogp1.csv", text)
    con = lab.load(path, unit=None, samples=models)
    assert rows(con, VALUES) == right
    assert column(con, "SELECT OncotreeLineage FROM samples ORDER BY sample") == ["Ovary", "Lung"]

    text = (
        ",SequencingID,ModelID,IsDefaultEntryForModel,TP53 (7157),MYC (4609)\n"
        "0,CDS-a,ACH-000001,No,5,5\n1,CDS-b,ACH-000001,Yes,1,7\n2,CDS-c,ACH-000002,Yes,2,3\n"
    )
    con = lab.load(lab.write("OmicsExpressionTPMLogp1Human.csv", text), unit=None, samples=models)
    assert rows(con, VALUES) == right
    assert rows(con, "SELECT SequencingID, OncotreeLineage FROM samples ORDER BY sample") == [
        ("CDS-b", "Ovary"),
        ("CDS-c", "Lung"),
    ]


# What fixtures/objects.R saves.
IDS = ["ENSG00000141510", "ENSG00000136997", "ENSG00000146648"]
RAW = np.array([10, 200, 30])[:, None] + np.array([1, 10, 1])[:, None] * np.arange(4)
TPM = [
    ("EGFR", [30.5, 31.5, 32.5, 33.5]),
    ("MYC", [200.5, 210.5, 220.5, 230.5]),
    ("TP53", [10.5, None, 12.5, 13.5]),
]
ABOUT = "SELECT patient, state, age, seen::VARCHAR, treated FROM samples ORDER BY sample"
SAMPLES = [
    ("A", "tumor", 61, "2020-01-31", True),
    ("A", "normal", 61, "2020-01-31", True),
    ("B", "tumor", None, "2021-03-01", False),
    ("B", "normal", None, None, None),
]
BY_ID = {
    gene: {f"S{i}": count for i, count in enumerate(row, 1)}
    for gene, row in zip(IDS, RAW.tolist(), strict=True)
}


@pytest.mark.parametrize(
    "name", ["experiment.rds", "ranged.rds", "sparse.rds", "eset.rda", "two.rda#eset"]
)
def test_r_objects_bring_their_samples_and_genes(lab, name):
    con = lab.load(FIXTURES / "objects" / name)
    assert (rows(con, VALUES), rows(con, ABOUT)) == (TPM, SAMPLES)


@pytest.mark.parametrize("name", ["experiment.rds", "deseq.rds", "edger.rds"])
def test_an_objects_counts_are_the_default(tmp_path, name):
    assert read(FIXTURES / "objects" / name, tmp_path) == ("counts", BY_ID)


@pytest.mark.parametrize("name", ["frame.rds", "two.rda#tpm"])
def test_a_plain_matrix_or_data_frame(tmp_path, name):
    values = read(FIXTURES / "objects" / name, tmp_path)[1]
    assert values[IDS[1]] == {"S1": 200.5, "S2": 210.5, "S3": 220.5, "S4": 230.5}


def test_unclear_or_damaged_r_files(lab, monkeypatch):
    objects = FIXTURES / "objects"
    lab.refuses("has 'eset', 'tpm'. Name one, as in 'two.rda#eset'", objects / "two.rda")
    lab.refuses("has no SummarizedExperiment", objects / "text.rds")
    lab.refuses(
        "'counts', 'tpm'. Name one with --value-column", objects / "experiment.rds", unit="log2"
    )
    lab.refuses("e.rds is no R file", lab.write("e.rds", "gene,a\nG,1\n"))
    monkeypatch.setitem(sys.modules, "rdata", None)
    lab.refuses(r"comi-sql\[r\]", objects / "eset.rda")


@pytest.mark.parametrize("form", ["dense", "csr_matrix", "csc_matrix"])
def test_anndata(lab, form):
    import anndata
    import scipy.sparse

    stored = getattr(scipy.sparse, form, np.asarray)
    tpm = RAW.T + 0.5
    tpm[1, 0] = np.nan
    columns = ["patient", "state", "age", "seen", "treated"]
    obs = pd.DataFrame(SAMPLES, list(BY_ID[IDS[0]]), columns).astype({"treated": "boolean"})
    var = pd.DataFrame({"feature_name": ["TP53", "MYC", "EGFR"]}, IDS)
    data = anndata.AnnData(stored(tpm), obs.astype({"seen": "category"}), var)
    data.layers["counts"] = stored(RAW.T)
    data.write_h5ad(path := lab.folder / "e.h5ad")
    con = lab.load(path)
    assert (rows(con, VALUES), rows(con, ABOUT)) == (TPM, SAMPLES)
    assert read(path, lab.folder) == ("counts", BY_ID)

    data = anndata.AnnData(stored(RAW.T), obs[[]], var)
    data.raw = data
    data[:, :2].copy().write_h5ad(path)
    with pytest.raises(ComiError, match="'X', 'raw'. Name one with --value-column"):
        read(path, lab.folder)
    (packed := lab.folder / "e.h5ad.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert read(packed, lab.folder, value_column="raw")[1] == BY_ID


@pytest.mark.parametrize(
    ("program", "file", "reads"),
    [("salmon", "quant.sf.gz", "NumReads"), ("kallisto", "abundance.tsv.gz", "est_counts")],
)
def test_real_transcripts(data, tmp_path, program, file, reads):
    table = data / "formats/salmon/tx2gene.csv.gz"
    unit, values = read(data / "formats" / program, tmp_path, tx2gene=table, value_column=reads)
    quantified = pl.read_csv(
        data / "formats" / program / "ERR188088" / file, separator="\t", infer_schema_length=None
    )
    joined = quantified.join(pl.read_csv(table), left_on=quantified.columns[0], right_on="TXNAME")
    sums = dict(joined.group_by("GENEID").agg(pl.col(reads).sum()).rows())
    assert unit == "counts"
    assert {gene: each["ERR188088"] for gene, each in values.items()} == pytest.approx(sums)


def test_real_counts_are_tximports_length_scaled_tpm(data, tmp_path):
    """From tximport 1.26, with countsFromAbundance = "lengthScaledTPM"."""
    folder = data / "formats/salmon"
    values = read(folder, tmp_path, tx2gene=folder / "tx2gene.csv.gz")[1]
    found = [*values["A1BG"].values(), *values["TP53"].values()]
    assert found == pytest.approx([87.111146, 312.8444, 4635.307788, 2956.7247], rel=1e-4)


def test_real_rsem_depmap_and_objects(data, tmp_path):
    formats = data / "formats"
    as_written = read(formats / "rsem", tmp_path, value_column="expected_count")[1]
    assert as_written["A1BG-AS1"]["ERR188021"] == pytest.approx(95.32)
    unit, values = read(next((formats / "depmap").iterdir()), tmp_path)
    assert (unit, values["AKT1 (207)"]["ACH-000946"]) == ("tpm", pytest.approx(6.6460186))
    values = read(formats / "objects/nki_subset.ExpressionSet.rda", tmp_path)[1]
    assert (len(values), values["NM_002411"]["NKI_7"]) == (500, pytest.approx(-1.038))
    values = read(formats / "objects/airway.h5ad.xz", tmp_path)[1]
    counts = pl.read_csv(data / "experiments/airway_counts.tsv.gz", separator="\t")
    assert all(
        values[gene] == dict(zip(counts.columns[1:], row, strict=True))
        for gene, *row in counts.rows()
    )


def test_a_real_series_with_its_platform(data, lab):
    folder = data / "formats/geo_with_platform"
    matrix, platform = folder / "GSE20437_series_matrix.txt.gz", folder / "GPL96.txt.gz"
    con = lab.load(matrix, unit="intensity", genes=platform, all_tumors=True)
    query = "SELECT value FROM expression WHERE gene = 'RFC2' OR gene = 'RFC2_1053_at' ORDER BY gene DESC, sample LIMIT 2"
    assert column(con, query) == pytest.approx([26.7, 159])
