"""Proteins and panels as their instruments export them, and columns that are no samples."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers import column, rows, value

from comi_sql.design.features import genes_of
from comi_sql.engine.connection import study_of

CELLS = "SELECT gene, sample, {} FROM expression ORDER BY ALL"


def values(con, name="value"):
    found = {}
    for gene, sample, number in rows(con, CELLS.format(name)):
        found.setdefault(gene, {})[sample] = number and round(number, 4)
    return found


def load(lab, text, name="table.csv", **options):
    return lab.load(lab.write(name, text), **{"unit": None} | options)


PROTEINS = {"TP53": {"a": 1000, "b": None}, "HBA1": {"a": 3000, "b": 4000}}
EXPORTS = {
    "MaxQuant": "Protein IDs,Gene names,Peptides a,Peptides b,Intensity,Intensity a,Intensity b,"
    "LFQ intensity a,LFQ intensity b,Reverse,Potential contaminant,id\n"
    "P1,TP53,3,3,9,8,7,1000,0,,,0\nP2;P3,HBA1;HBA2,3,3,9,8,7,3000,4000,,,1\n"
    "P4,,3,3,9,8,7,50,60,+,,2\nP5,KRT1,3,3,9,8,7,50,60,,+,3\nCON__P6,,3,3,9,8,7,50,60,,,4\n",
    "FragPipe": "Protein,Protein ID,Gene,Protein Length,a Spectral Count,b Spectral Count,"
    "a Intensity,b Intensity,a MaxLFQ Intensity,b MaxLFQ Intensity\n"
    "sp|P1,P1,TP53,393,1,2,8,7,1000,0\nsp|P2,P2,HBA1,142,1,2,8,7,3000,4000\n",
    "DIA-NN's matrix": "Protein.Group,Protein.Names,Genes,First.Protein.Description,N.Sequences,"
    "N.Proteotypic.Sequences,D:\\raw\\a.raw,/data/b.mzML\nP1,P53_HUMAN,TP53,,3,2,1000,\n"
    "P2;P3,HBA_HUMAN,HBA1;HBA2,Hemoglobin,4,1,3000,4000\n",
    "DIA-NN's report": "File.Name,Run,Protein.Group,Genes,PG.Quantity,PG.MaxLFQ,Precursor.Id,Global.PG.Q.Value\n"
    "a.raw,a,P1,TP53,1,1000,AK2,0.001\na.raw,a,P1,TP53,1,1000,CK2,0.001\nb.raw,b,P1,TP53,1,0,AK2,0.001\n"
    "a.raw,a,P2,HBA1,1,3000,DK2,0\nb.raw,b,P2,HBA1,1,4000,DK2,0\nb.raw,b,P9,MYC,1,90,EK2,0.2\n",
}


@pytest.mark.parametrize("program", EXPORTS)
def test_a_mass_spectrometers_table(lab, program):
    assert values(load(lab, EXPORTS[program])) == PROTEINS
    con = lab.load(assay="ms", values=lab.folder / "table.csv")
    assert value(con, "SELECT count(value) FROM assay_values('C', assay := 'ms')") == 3


def test_another_measure_may_be_picked(lab):
    con = load(lab, EXPORTS["MaxQuant"], value_column="Intensity", logged=False)
    assert values(con)["TP53"] == {"a": 8, "b": 7}


@pytest.mark.parametrize(
    ("unit", "is_code"), [("intensity", True), ("log2", True), ("intensity", False)]
)
def test_zero_is_missing_where_it_stands_apart_and_kept_in_an_arrays_background(lab, unit, is_code):
    rng = np.random.default_rng(0)
    numbers = 2 ** rng.normal(24, 2, (60, 6)) if is_code else rng.normal(30, 40, (60, 6)).clip(0)
    numbers = np.log2(numbers) if unit == "log2" else numbers
    numbers[0, 0] = 0
    con = lab.load(pd.DataFrame(numbers, [f"G{i}" for i in range(60)], list("abcdef")), unit=unit)
    assert values(con)["G0"]["a"] == (None if is_code else 0)


@pytest.mark.parametrize(
    "text",
    [
        "SampleID;Index;OlinkID;UniProt;Assay;Panel;PlateID;QC_Warning;LOD;NPX\n"
        "a;1;OID1;P1;IL6;Inf;P1;Pass;1,1;2,5\nb;2;OID1;P1;IL6;Inf;P2;Pass;1,1;-0,5\n"
        "CONTROL_SAMPLE_AS 1;3;OID1;P1;IL6;Inf;P1;Pass;1,1;7,1\na;1;OID9;;Inc Ctrl 1;Inf;P1;Pass;1,1;3,1\n",
        "Project,NPX Manager 2.1,,,\nNPX data,,,,\nPanel,Inf,Inf,Inf,Inf\nAssay,IL6,Inc Ctrl 1,Plate ID,QC Warning\n"
        "Uniprot ID,P1,,,\nOlinkID,OID1,,,\n,,,,\na,2.5,3,P1,Pass\nb,-0.5,3,P2,Pass\n,,,,\n"
        "LOD,1.1,,,\nMissing Data freq.,5%,,,\n",
    ],
)
def test_olink(lab, text):
    con = load(lab, text)
    assert values(con, "log2_value") == {"IL6": {"a": 2.5, "b": -0.5}}
    assert column(con, "SELECT PlateID FROM samples ORDER BY sample") == ["P1", "P2"]


MINUS_DELTA_CT = {
    "GAPDH": {"a": 0, "b": 0},
    "MYC": {"a": -7, "b": -5},
    "TERT": {"a": -12, "b": None},
}
WIDE_CT = "gene,a,b\nGAPDH,18,19\nMYC,25,24\nTERT,30,{}\n"
WELLS = (
    "* Block Type = 96-Well\n* Chemistry = TAQMAN\n\n[Results]\n"
    "Well,Omit,Sample Name,Target Name,Task,CT,Ct Mean\n1,false,a,GAPDH,UNKNOWN,17.5,18\n"
    "2,false,a,GAPDH,UNKNOWN,18.5,18\n3,false,b,GAPDH,UNKNOWN,19,19\n4,false,a,MYC,UNKNOWN,25,25\n"
    "5,true,a,MYC,UNKNOWN,33,25\n6,false,b,MYC,UNKNOWN,24,24\n7,false,a,TERT,UNKNOWN,30,30\n"
    "8,false,b,TERT,UNKNOWN,Undetermined,\n9,false,,MYC,NTC,38,38\n10,false,,,,,\n\nAnalysis Type,Singleplex\n"
)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WELLS, {}),
        (WELLS.replace("3,false,b,GAPDH", "3,false,b,Gapdh"), {"unit": "log2"}),
        ("b,a,gene\n19,18,GAPDH\n24,25,MYC\nUndetermined,30,TERT\n", {"unit": "ct"}),
        (WIDE_CT.format("Undetermined"), {"unit": "ct"}),
        (
            "gene,a Ct,a Ct,b Ct\nGAPDH,17,19,19\nMYC,25,25,23\nMYC,25,,25\nTERT,30,0,\n",
            {"unit": "ct"},
        ),
        (WIDE_CT.format(999), {"unit": "Ct"}),
        (WIDE_CT.format("").replace("gene", "Cq"), {}),
        ("sample,GAPDH,MYC,TERT\na,18,25,30\nb,19,24,\n", {"unit": "ct", "samples_in_rows": True}),
    ],
)
def test_ct_runs_backwards_from_the_reference_genes(lab, text, options):
    con = load(lab, text, reference_genes=["GAPDH"], **options)
    assert values(con, "log2_value") == MINUS_DELTA_CT
    lab.refuses(
        "--reference-genes.*such as 'GAPDH'", lab.folder / "table.csv", **{"unit": None} | options
    )


def test_delta_ct_needs_no_reference_and_ct_never_passes_for_log2(lab):
    con = load(lab, "Sample,Target,\u0394Ct\na,MYC,7\nb,MYC,5\n")
    assert values(con, "log2_value") == {"MYC": {"a": -7, "b": -5}}
    lab.refuses(
        "looks like Ct.*reference genes are the lowest",
        lab.write("p.csv", WIDE_CT.format(31)),
        unit="log2",
    )
    lab.refuses(
        "looks like Ct.*its name", lab.write("qpcr.csv", "gene,a,b\nMYC,25,24\n"), unit="log2"
    )
    assert (
        values(lab.load(lab.folder / "p.csv", unit="log2", log_base=2), "log2_value")["MYC"]["a"]
        == 25
    )


PROBES = [
    ("Endogenous", "MYC", 100, 400),
    ("Housekeeping", "ACTB", 500, 1000),
    ("Positive", "POS_A(128)", 9, 9),
]


@pytest.mark.parametrize("layout", ["table", "nSolver", "RCC"])
def test_nanostring_is_scaled_by_its_housekeeping_genes_without_its_controls(lab, layout):
    if layout == "RCC":
        for place, sample in enumerate("ab"):
            lines = "".join(
                f"{kind},{name},NM_1,{counts[place]}\n" for kind, name, *counts in PROBES
            )
            text = f"<Header>\n</Header>\n<Code_Summary>\nCodeClass,Name,Accession,Count\n{lines}</Code_Summary>\n"
            path = lab.write(f"rcc/{sample}.RCC", text).parent
    elif layout == "table":
        path = lab.write(
            "n.csv", "CodeClass,Name,a,b\n" + "".join("{},{},{},{}\n".format(*p) for p in PROBES)
        )
    else:
        lines = "".join("{1},NM_1,{0},100%,55,{2},{3}\n".format(*probe) for probe in PROBES)
        path = lab.write(
            "n.csv",
            f"Probe Name,Accession #,Class Name,% Samples above Threshold,Avg Count,a,b\n{lines}",
        )
    found = values(lab.load(path, unit="counts"))
    assert found == {"ACTB": {"a": 750, "b": 750}, "MYC": {"a": 150, "b": 300}}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("logFC,AveExpr,t,P.Value,adj.P.Val,B", "1,2,3,0.1,0.2,4"),
        ("baseMeanA,log2FoldChange_T_vs_N,T_vs_N.padj", "5,1,0.1"),
        ("mean_control,sd_control,Max,Score", "5,1,9,2"),
        ("A_FPKM,SD_1_FPKM", "1.5,2.5"),
    ],
)
def test_statistics_and_other_measures_are_no_samples(lab, header, cells):
    con = load(
        lab, f"id,{header},A,SD_1,hit\nr1,{cells},50,60,TP53\nr2,{cells},70,80,MYC\n", unit="rsem"
    )
    assert values(con) == {"MYC": {"A": 70, "SD_1": 80}, "TP53": {"A": 50, "SD_1": 60}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "Sample,Chromosome,Start,End,Num_Probes,Segment_Mean\na,1,5,9,3,0.1\n",
            "holds copy-number segments",
        ),
        ("ID,chr,start,end,log2\na,1,5,9,0.1\nb,1,5,9,-1\n", "holds copy-number segments"),
        ("gene,baseMean,log2FoldChange,padj\nMYC,5,1,0.1\n", "'padj', which are no samples"),
        ("Protein.Group,Precursor.Id,a,b\nP1,AK2,5,6\n", "holds peptides, not proteins"),
        ("Hugo_Symbol,Variant_Classification,Start\nMYC,Silent,5\n", "Give it with --mutations"),
        (
            "who,what,level\n" + "".join(f"{s},{g},5\n" for s in "ab" for g in "XYZ"),
            "looks like a long table",
        ),
        ("id,x,y\na,1,2\na,3,4\nb,1,2\nb,5,6\n", "several rows for each sample"),
    ],
)
def test_a_table_that_is_no_matrix_is_named_and_no_option_is_advised(lab, text, message):
    lab.load("gene a b\n MYC 1 2")
    lab.refuses(f"{message}(?!.*--samples-in-rows)", assay="other", values=lab.write("t.csv", text))


def test_a_few_negative_rsem_values_become_zero(lab):
    assert values(lab.load("gene a b c\n X -0.4 900 5\n Y 1 2 3"))["X"]["a"] == 0
    lab.refuses("negative values", "gene a b c\n X -4 90 -5\n Y -1 2 3")


@pytest.mark.parametrize("base", [math.e, 10])
def test_other_logarithms_show_by_their_totals_or_are_named(lab, base):
    linear = np.random.default_rng(0).poisson(3, (300, 4)) * np.arange(300)[:, None]
    linear = 1e6 * linear / linear.sum(axis=0)
    logs = pd.DataFrame(
        np.log1p(linear) / np.log(base), [f"G{i:03}" for i in range(300)], list("abcd")
    )
    named = {"log_base": "e" if base == math.e else 10}
    for frame, options in ((logs, {"logged": True}), (logs.iloc[:9], named)):
        con = lab.load(frame, unit="tpm", **options)
        assert values(con)["G005"]["a"] == pytest.approx(linear[5, 0], rel=1e-4)


def test_antibodies_are_paired_with_their_genes_and_the_rest_counted(lab):
    genes = ["ESR1", "CDH1", "EIF4EBP1", "PDK1", "PDPK1", "BCL2", "AKT1"]
    con = lab.load("gene a b\n" + "".join(f"{gene} 1 2\n" for gene in genes))
    names = ["ERALPHAPS118", "E-Cadherin-R-V", "X4EBP1", "PDK1", "Bcl-2", "Akt_pS473", "GSK3"]
    con = lab.load(
        assay="protein",
        values=lab.write("p.tsv", "id a b\n" + "".join(f"{n} -1 2\n" for n in names)),
    )
    assert "2 are of no one gene of the expression: 'Akt_pS473', 'GSK3'" in str(lab.report)

    def paired(features):
        columns = dict.fromkeys(("gene", "gene_id"), features) | dict.fromkeys(
            ("ensembl_id", "entrez_id"), [None] * len(features)
        )
        return list(genes_of(columns, study_of(con).cohort("C").assay("expression").genes).values())

    assert paired(names) == ["ESR1", "CDH1", "EIF4EBP1", "PDPK1", "BCL2"]
    assert paired(["PDK1", "ESR1"]) == ["PDK1", "ESR1"]


def test_illuminas_manifest_names_the_probes(lab):
    lab.load("gene a b\n TP53 1 2")
    manifest = lab.write(
        "m.csv",
        "Illumina, Inc.,,,\n[Heading],,,\n[Assay],,,\nIlmnID,Name,CHR,UCSC_RefGene_Name\ncg1,cg1,17,TP53;TP53\n"
        "cg2,cg2,17,TP53;WRAP53\ncg3,cg3,8,MYC\n[Controls],,,\n1,STAINING\n",
    )
    beta = lab.write("b.tsv", "ID_REF a b\n cg1 0.1 0.2\n cg2 0.3 0.4")
    con = lab.load(assay="methylation", values=beta, genes=manifest)
    assert column(con, "SELECT gene FROM features WHERE assay = 'methylation'") == ["TP53", "cg2"]


def test_a_further_assays_repeated_column_is_named(lab):
    lab.load("gene a b\n X 1 2")
    con = lab.load(assay="protein", values=lab.write("p.tsv", "gene a b a\n X -1 2 5"))
    assert column(
        con, "SELECT value FROM assay_values('C', assay := 'protein') ORDER BY sample"
    ) == [5, 2]
    assert "1 column (its sample has another, which is used): 'a (number 1)'" in str(lab.report)


def test_cbioportals_descriptions_tell_steps_and_z_scores(lab):
    meta = "genetic_alteration_type: {}\ndatatype: {}\ndata_filename: {}\n".format
    lab.write("p/meta_a.txt", meta("MRNA_EXPRESSION", "Z-SCORE", "data_mrna_ref_all.txt"))
    lab.write("p/meta_b.txt", meta("COPY_NUMBER_ALTERATION", "DISCRETE_LONG", "data_long.txt"))
    z_scores = lab.write("p/data_mrna_ref_all.txt", "Hugo_Symbol\ta\tb\nTP53\t-1\t1\n")
    lab.write("p/data_mrna_rsem.txt", "Hugo_Symbol\ta\tb\nTP53\t10\t200\n")
    lab.write(
        "p/data_long.txt",
        "Hugo_Symbol\tSample_Id\tValue\tcbp_driver\nTP53\ta\t-1.5\t\nTP53\tb\t2\t\n",
    )
    con = lab.load(z_scores.parent, unit=None)
    assert value(con, "SELECT unit FROM assays WHERE assay = 'copy_number'") == "steps"
    assert column(
        con, "SELECT value FROM assay_values('C', assay := 'copy_number') ORDER BY 1"
    ) == [-2, 2]
    lab.refuses("holds z-scores", z_scores, unit="log2")


def test_names_that_only_resemble_a_platforms_are_left_alone(lab):
    con = load(lab, "sample,gene,tpm,CT\na,CP,50,yes\nb,CP,60,no\n")
    assert values(con) == {"CP": {"a": 50, "b": 60}}
    con = load(lab, "gene,P1,P2,P1_norm,P2_norm\nX,50,60,7,8\n", unit="rsem", experiment=True)
    assert values(con) == {"X": {"P1": 50, "P2": 60, "P1_norm": 7, "P2_norm": 8}}
    con = load(lab, "sample,Myc,Max\na,50,60\n", unit="rsem", samples_in_rows=True)
    assert values(con) == {"Max": {"a": 60}, "Myc": {"a": 50}}
    lab.refuses("cannot be Ct", "gene a b\n GAPDH 900 700", unit="ct")
