"""The same data in every layout gives the same study."""

import bz2
import gzip

import numpy as np
import polars as pl
import pytest
from helpers import Lab, column, rows, value

SAMPLES = [f"TCGA-AA-000{i}-{code}A" for i, code in enumerate(["01"] * 4 + ["11"] * 3)]
GENES = ["TP53", "NA", "EGFR", "nan", "ACTB"]
COUNTS = np.random.default_rng(0).integers(1, 5000, (len(GENES), len(SAMPLES)))
WIDE = [
    ["gene", *SAMPLES],
    *([gene, *row] for gene, row in zip(GENES, COUNTS.tolist(), strict=True)),
]
FRAME = pl.DataFrame(WIDE[1:], schema=WIDE[0], orient="row")
LONG = FRAME.unpivot(index="gene", variable_name="sample", value_name="count")
STUDY = 'SELECT gene, "values", comi, rank FROM gene_vectors JOIN comi_scores USING (cohort, gene) ORDER BY gene'


def text(table, separator="\t", ending="\n"):
    return "".join(separator.join(map(str, row)) + ending for row in table)


def quoted(table):
    return [[f'"{cell}"' if isinstance(cell, str) else cell for cell in row] for row in table]


def annotated(names, cells):
    return [[row[0], *(cells if i else names), *row[1:]] for i, row in enumerate(WIDE)]


def thrice(row, middle):
    return [row[0], *(each for cell in row[1:] for each in middle(cell))]


TEXTS = {
    "comma": text(WIDE, ","),
    "semicolon": text(WIDE, ";"),
    "windows": "\ufeff" + text(WIDE, ",", "\r\n"),
    "old mac": text(WIDE, ending="\r"),
    "spaces after commas": text(WIDE, ", "),
    "blank rows": "\n" + text(WIDE, ",", "\n,,,,,,,\n\n"),
    "title": "Counts, all of them\nExported today,,,,,,,\n\n" + text(WIDE, ","),
    "comments": "# made by a program\n#" + text(WIDE) + "# end\n",
    "trailing separators": text(WIDE, ",", ",,\n"),
    "empty first column": text([["", *row] for row in WIDE], ","),
    "totals": text(
        [[*row, 9 if i else "Total"] for i, row in enumerate([*WIDE, ["Total", *[7] * 7]])]
    ),
    "all quoted": text(quoted([[str(cell) for cell in row] for row in WIDE]), ","),
    "decimal commas": text(
        [WIDE[0], *([g, *(f"{x},0" for x in row)] for g, *row in WIDE[1:])], ";"
    ),
    "R write.table": text(quoted([SAMPLES, *WIDE[1:]]), " "),
    "R write.table with tabs": text([SAMPLES, *WIDE[1:]]),
    "R write.csv": text(quoted([["", *SAMPLES], *WIDE[1:]]), ","),
    "pandas with row numbers": text(
        [[i - 1 if i else "", *row] for i, row in enumerate(WIDE)], ","
    ),
    "Excel's separator line": "sep=;\n" + text(WIDE, ";"),
    "pandas, saved twice": text(
        [[i - 1 if i else "Unnamed: 0", *row] for i, row in enumerate(WIDE)], ","
    ),
    "results beside the counts": text(
        annotated(["baseMean", "padj", "a_Detection Pval"], [7, 0.1, 0])
    ),
    "pandas melt": LONG.rename({"sample": "variable", "count": "value"}).write_csv(),
    "ids last": text([row[::-1] for row in WIDE]),
    "ids after a position": text([["1" if i else "chr", *row] for i, row in enumerate(WIDE)]),
    "Xena": text([["sample", *SAMPLES], *WIDE[1:]]),
    "annotation columns": text(
        annotated(["Entrez_Gene_Id", "Description", "gene_type"], [7, "a b", "x"])
    ),
    "featureCounts": text(
        annotated(["Chr", "Start", "End", "Strand", "Length"], ["1;1", "5;9", 20, "+", 9])
    ),
    "HTSeq and STAR summaries": text(
        [*WIDE, ["__no_feature", *[9**9] * 7], ["N_unmapped", *range(7)]]
    ),
    "GCT 1.2": "#1.2\n5\t7\n" + text(annotated(["Description"], ["na"])),
    "GCT 1.3": "#1.3\n5\t7\t0\t1\n" + text([WIDE[0], ["batch", *range(7)], *WIDE[1:]]),
    "Firehose": text([["Hybridization REF", *SAMPLES], ["gene_id", *["raw_count"] * 7], *WIDE[1:]]),
    "Firehose, three columns a sample": text(
        [
            thrice(["Hybridization REF", *SAMPLES], lambda cell: [cell] * 3),
            ["gene_id", *["scaled_estimate", "raw_count", "transcript_id"] * 7],
            *(thrice(row, lambda cell: [0.1, cell, "uc1.1,uc2.1"]) for row in WIDE[1:]),
        ]
    ),
    "GEO": text(
        [
            ["!Sample_geo_accession", *SAMPLES],
            ["!series_matrix_table_begin"],
            *quoted(WIDE),
            ["!series_matrix_table_end"],
        ]
    ),
    "long": LONG.sample(fraction=1, shuffle=True, seed=0).write_csv(),
    "long, with two measures": LONG.with_columns(tpm=1.5).write_csv(separator="\t"),
}


# Five genes are a panel.
SCALED = {"unit": "counts", "reference_genes": GENES}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("clean"))
    con = lab.load(lab.write("e.txt", text(WIDE)), **SCALED)
    depths = np.exp(np.log(COUNTS).mean(axis=0))
    scaled = COUNTS * np.median(depths) / depths
    assert value(con, "SELECT \"values\" FROM gene_vectors WHERE gene = 'NA'") == pytest.approx(
        scaled[1]
    )
    return rows(con, STUDY)


@pytest.mark.parametrize("name", TEXTS)
def test_text_layouts(lab, clean, name):
    assert rows(lab.load(lab.write("e.txt", TEXTS[name]), **SCALED), STUDY) == clean


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("e.tsv.gz", lambda path: path.write_bytes(gzip.compress(text(WIDE).encode()))),
        ("packed.tsv", lambda path: path.write_bytes(bz2.compress(text(WIDE).encode()))),
        ("unpacked by a browser.gz", lambda path: path.write_text(text(WIDE))),
        ("e.xlsx", lambda path: FRAME.write_excel(path, position="B3")),
        ("e[1].parquet", FRAME.write_parquet),
        ("indexed.parquet", lambda path: FRAME.to_pandas().set_index("gene").to_parquet(path)),
        ("long.parquet", LONG.write_parquet),
    ],
)
def test_other_files(lab, clean, name, write):
    write(lab.folder / name)
    assert rows(lab.load(lab.folder / name, **SCALED), STUDY) == clean


@pytest.mark.parametrize(
    "source",
    [FRAME, LONG, FRAME.to_pandas(), FRAME.to_pandas().set_index("gene").rename_axis(None)],
    ids=["polars", "long", "pandas", "pandas index"],
)
def test_frames(lab, clean, source):
    assert rows(lab.load(source, **SCALED), STUDY) == clean


def test_samples_in_rows_need_their_option(lab, clean):
    turned = [[*row, 60 if i else "age"] for i, row in enumerate(zip(*WIDE, strict=True))]
    turned[0][0] = "sample"
    path = lab.write("e.txt", text(turned))
    lab.refuses("--samples-in-rows", path, **SCALED)
    con = lab.load(path, **SCALED, samples_in_rows=True)
    assert rows(con, STUDY) == clean
    assert column(con, "SELECT DISTINCT age FROM samples") == [60]


@pytest.mark.parametrize(
    ("matrix", "samples"),
    [("id TP53 X\n a 50 2\n b 3 4", None), ("id X Y\n a 50 2\n b 3 4", "sample\n a\n b")],
)
def test_gene_names_and_the_sample_table_show_the_orientation(lab, matrix, samples):
    lab.refuses("--samples-in-rows", matrix, samples=samples)


def write_gdc_folder(lab, ending, lines, sheet="gdc/gdc_sample_sheet.txt"):
    listed = [
        ["File Name", "Project ID", "Case ID", "Sample ID"],
        [f"absent{ending}", "P", "x", "y"],
    ]
    for i, sample in enumerate(SAMPLES):
        lab.write(f"gdc/{i}/f{i}{ending}", "").write_text(text(lines(COUNTS[:, i], i)))
        listed.append([f"f{i}{ending}.gz", "P", sample[:12], sample])
    lab.write(sheet, text(listed))
    return lab.folder / "gdc"


def htseq(counts, i):
    return [*list(zip(GENES, counts, strict=True))[:: 1 if i % 2 else -1], ["__no_feature", 99999]]


def star(counts, i):
    header = ["gene_id", "gene_name", "gene_type", "unstranded", "tpm_unstranded"]
    genes = (
        ["NA" if j == 1 else f"ENSG{j}.1", GENES[j], "protein_coding", x, x / 8]
        for j, x in enumerate(counts)
    )
    return [["# gene-model: GENCODE v36"], header, ["N_unmapped", "", "", 99999, ""], *genes]


STAR = ".rna_seq.augmented_star_gene_counts.tsv"


@pytest.mark.parametrize(("ending", "lines"), [(".htseq.counts", htseq), (STAR, star)])
def test_gdc_folders_tell_their_unit(lab, clean, ending, lines):
    con = lab.load(write_gdc_folder(lab, ending, lines), unit=None, reference_genes=GENES)
    assert rows(con, STUDY) == clean
    assert "lists files that are not there: 1." in str(lab.report)


def test_a_gdc_folder_with_its_sheet_elsewhere_and_another_unit(lab):
    folder = write_gdc_folder(lab, STAR, star, sheet="sheet.txt")
    lab.refuses("needs one sample sheet", folder, unit="tpm")
    options = {"samples": lab.folder / "sheet.txt"}
    lab.refuses("offer --unit", folder, unit="rsem", **options)
    con = lab.load(folder, unit="tpm", protein_coding=True, **options)
    assert value(con, "SELECT \"values\" FROM gene_vectors WHERE gene = 'TP53'") == list(
        COUNTS[0] / 8
    )
    lab.refuses("holds one sample", folder / f"0/f0{STAR}", unit="tpm")

    (folder / f"3/f3{STAR}").write_text(text(star(COUNTS[:3, 3], 3)))
    lab.refuses("f3.* do not have the same genes", folder, unit="tpm", **options)


def test_newer_gdc_sheets_give_states_without_barcodes(lab):
    sheet = [["File Name", "Case ID", "Sample ID", "Tissue Type", "Tumor Descriptor"]]
    kinds = [("Tumor", "Primary"), ("Normal", "Not Applicable"), ("Tumor", "Metastatic")]
    for i, kind in enumerate(kinds):
        lab.write(f"gdc/{i}.htseq.counts", text(htseq(COUNTS[:, i], 1)))
        sheet.append([f"{i}.htseq.counts", "C3L-1, C3L-1", f"s{i}", *kind])
    sheet = lab.write("sheet.txt", text(sheet))
    con = lab.load(lab.folder / "gdc", unit=None, samples=sheet, reference_genes=GENES)
    assert rows(con, "SELECT patient, state FROM samples") == [
        ("C3L-1", s) for s in ("tumor", "normal", "metastatic")
    ]


def test_a_cbioportal_folder_brings_its_unit_and_clinical_files(lab):
    lab.write(
        "cb/data_mrna_seq_v2_rsem.txt", "Hugo_Symbol\tEntrez_Gene_Id\tS1\tS2\n\t57714\t1\t90\n"
    )
    lab.write("cb/data_mrna_seq_v2_rsem_zscores_ref_all_samples.txt", "")
    lab.write("cb/data_clinical_sample.txt", "#P\tS\nPATIENT_ID\tSAMPLE_ID\nP1\tS1\nP2\tS2\n")
    lab.write(
        "cb/data_clinical_patient.txt", "PATIENT_ID\tOS_MONTHS\tOS_STATUS\nP2\t3\t1:DECEASED\n"
    )
    con = lab.load(lab.folder / "cb", unit=None)
    query = "SELECT unit, gene, sample, value, months FROM expression NATURAL JOIN survival NATURAL JOIN cohorts"
    assert rows(con, query) == [("rsem", "57714", "S2", 90, 3)]
    lab.write("cb/data_mrna_agilent_microarray.txt", "")
    lab.refuses("must have one expression file", lab.folder / "cb", unit=None)


def test_a_layouts_unit_is_used_and_not_contradicted(lab):
    path = lab.write("e.csv", "sample,symbol,FPKM,state\na,G,50,tumor\nb,G,2,normal\n")
    assert rows(lab.load(path, unit=None), "SELECT unit, normals FROM cohorts") == [("fpkm", 1)]
    lab.refuses("says that it holds fpkm", path, unit="counts")
    con = lab.load(lab.write("TCGA-X.star_tpm.tsv", "Ensembl_ID a b\n G 2 3"), unit=None)
    assert column(con, "SELECT value FROM expression") == [3, 7]


def test_a_long_table_never_pools_a_repeated_symbol(lab):
    table = "sample gene_id symbol tpm\n a 1 G 50\n a 2 G 60\n a 3 H 70\n a 3 H 70"
    assert rows(lab.load(table, unit="tpm"), "SELECT gene, value FROM expression") == [
        ("G", 60),
        ("G_1", 50),
        ("H", 70),
    ]
    con = lab.load(table.replace("gene_id", "lane"), unit="tpm")
    assert rows(con, "SELECT gene, value FROM expression") == [("H", 70)]
    assert rows(con, "SELECT id, reason FROM exclusions") == [
        ("G", "several values for a sample, and no id")
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gene,a,b\nG,1,2\n\nH,3,high\n", "e.txt, line 4, column 'b': 'high' is not a number"),
        ("gene,a,b\nG,high,2\nH,3,4\n", "line 2, column 'a'"),
        ("gene,a,b\nG,1,inf\n", "'inf' is not a number"),
        ("gene,a,b\nG,1,2\nH,3\nI,5,6\n", "e.txt, line 3: 2 cells .* column 'b'"),
        ("gene,a,b\nG,1,2\nH,3,4,5\nI,5,6\n", "line 3: 4 cells"),
        ("gene,a,,c\nG,1,2,3\nH,1,2,3\n", "column 3 has no name"),
        ("G,1,2\nH,3,4\n", "expected a header"),
        ("a,b\n1,2\n3,4\n", "no column of ids"),
        ("gene;a;b\nG;1,5;1.234\n", "'1.234' .* decimals or thousands"),
        ("Var1,Var2,value\nG,a,50\nG,b,60\n", "looks like a long table"),
        ("gene,a_count,a_FPKM\nG,50,1\n", "Keep one measure"),
        ("gene,a,b\n", "no rows"),
        ("", "is empty"),
        ("gene\nG\nH\n", "no column of numbers"),
        ("gene\ta\tb\nG\t1,234\t50\n", "'1,234' .* decimals or thousands"),
        ("gene;a;b\nG;1.234;50\n", "'1.234' .* decimals or thousands"),
        ("gene;a;b\nG;1,5;50.25\n", "decimal mark is unclear"),
        ("#1.2\n3\t1\nName\tDescription\ta\nG\tna\t50\n", "says that it has 3 rows, but it has 1"),
        ("sample,gene,x,y\na,G,1,2\n", "--value-column, one of 'x', 'y'"),
        ("sample,gene,tpm\na,G,1\nb,G,high\n", "line 3, column 'tpm'"),
        (b"gene,\x81\nG,50\n", "not text in UTF-8"),
        (b"gene,a\0\nG,50\n", "not text in UTF-8"),
        (gzip.compress(text(WIDE * 99).encode())[:-40], "e.txt is cut off or damaged"),
    ],
    ids=lambda item: None if isinstance(item, str) and len(item) < 40 else "",
)
def test_bad_files_are_refused_by_place_and_change_nothing(lab, content, message):
    lab.load("gene a\n G 50")
    before = lab.files()
    (lab.folder / "e.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    lab.refuses(message, lab.folder / "e.txt")
    assert lab.files() == before


@pytest.mark.parametrize("name", ["e.xlsx", "e.parquet"])
def test_damaged_binary_files_are_refused(lab, name):
    lab.refuses(f"{name} cannot be read", lab.write(name, "PK\3\4, and not what it says"))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("12,5;1,250", [12.5, 1.25]),
        ("1.200,5;1.250", [1200.5, 1250]),
        ("1,200.5;1,250", [1200.5, 1250]),
        ("1,000,000;1,250", [1e6, 1250]),
        ("1\u00a0200,5;1 250", [1200.5, 1250]),
        ("1,5E+03;0,250", [1500, 0.25]),
        ("\uff15\uff10;0.250", [50, 0.25]),
    ],
)
def test_numbers_as_spreadsheets_write_them(lab, cells, values):
    con = lab.load(lab.write("e.csv", f"gene;a;b\nG;{cells}\n"), logged=False)
    assert column(con, "SELECT value FROM expression") == values


@pytest.mark.parametrize(
    ("limit", "most"),
    [
        ("matrix.MAX_GENES", 3),
        ("matrix.MAX_SAMPLES", 3),
        ("text.MAX_LINE", 40),
        ("long.MAX_VALUES", 9),
    ],
)
def test_input_past_a_limit_is_refused(lab, monkeypatch, limit, most):
    monkeypatch.setattr(f"comi_sql.importing.readers.{limit}", most)
    lab.refuses(
        f"limit of {most}",
        lab.write("e.txt", TEXTS["long" if "long" in limit else "comma"]),
        unit="counts",
    )


@pytest.mark.parametrize("name", ["comma", "long"])
def test_block_sizes_change_nothing(lab, clean, monkeypatch, name):
    for size in (
        "matrix.CELLS_PER_BLOCK",
        "wide.CELLS_PER_BLOCK",
        "matrix._CELLS_PER_SLAB",
        "long._ROWS_PER_BATCH",
    ):
        monkeypatch.setattr(f"comi_sql.importing.readers.{size}", 15)
    assert rows(lab.load(lab.write("e.txt", TEXTS[name]), **SCALED), STUDY) == clean
