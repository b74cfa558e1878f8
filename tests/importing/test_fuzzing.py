"""Cut, shuffled and retyped copies of small files end in a study or in a clear error.

COMI_SQL_FUZZ_ROUNDS sets how many copies of each file are tried. A failure shows its seed and text.
"""

import faulthandler
import lzma
import os
import random
import re
import shutil

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import FIXTURES

import comi_sql

ROUNDS = int(os.environ.get("COMI_SQL_FUZZ_ROUNDS", "25"))

MATRIX = "gene,P1,P2,P3,P4\nTP53,10.5,20,30,40\nEGFR,50,60.5,70,80\nMYC,900,100,110,120\n"
QUANT = "Name\tLength\tTPM\tNumReads\nENST01.1\t9\t50\t5\nENST02.1\t9\t60\t6\nENST03.2\t9\t1\t7\n"
STAR = "# v36\ngene_id\tgene_name\ttpm_unstranded\nN_unmapped\t\t\nENSG01.1\tTP53\t50\nENSG02.1\tMYC\t6\n"
GDC_STAR = "in/{}.rna_seq.augmented_star_gene_counts.tsv"
SERIES = (
    '!Sample_title\t"a"\t"b"\n!Sample_geo_accession\t"GSM1"\t"GSM2"\n!Sample_data_row_count\t2\t2\n'
    '!Sample_characteristics_ch2\t"age: 60; sex: F"\t"age: 70; sex: M"\n!series_matrix_table_begin\n'
    '"ID_REF"\t"GSM1"\t"GSM2"\n"1_at"\t70\t8\n"2_at"\t5\t6\n!series_matrix_table_end\n'
)
PLATFORM = (
    "^PLATFORM = GPL1\n#ID = probe\n!platform_table_begin\nID\tGene Symbol\tGene ID\n"
    "1_at\tRFC2\t5982\n2_at\tA /// B\t1 /// 2\n!platform_table_end\n"
)
MAF = (
    "Hugo_Symbol\tEntrez_Gene_Id\tTumor_Sample_Barcode\tVariant_Classification\tHGVSp_Short\tFILTER\n"
    "TP53\t7157\tP1\t\tp.R175H\tPASS\nMLL2\t0\tP2\tITD\t\twga\nTERT\t7015\tP2\t5'Flank\t\toxog\n"
)
RCC = "<Code_Summary>\nCodeClass,Name,Accession,Count\nEndogenous,MYC,N,50\nHousekeeping,ACTB,N,500\n</Code_Summary>\n"


def matrix(text, **options):
    return {"expression": "e.txt"} | options, {"e.txt": text}


def beside(role, text, **options):
    return {"expression": "matrix.csv", role: "t.txt"} | options, {"t.txt": text}


# Each has the import's options, and the files of which one is spoilt. A set's is annotated.
CASES = {
    "wide": matrix(MATRIX),
    "two header rows": matrix(",Tumor,,Normal,\n" + MATRIX + "age,50,60,70,80\n\nNote: in TPM\n"),
    "annotated": matrix('Symbol;ncbi;about;a;b\nTP53;7157;"x\ny";50,5;2\nMYC;4609;z;3;4\n'),
    "samples in rows": matrix("id,futime,TP53,MYC\nP1,3,50,6\nP2,4,7,8\n", samples_in_rows=True),
    "long": matrix("sample,gene,tpm,arm\na,TP53,50,x\nb,TP53,6,y\na,MYC,7,x\nb,MYC,8,y\n"),
    "GCT": matrix("#1.3\n2\t2\t1\t1\nid\tabout\ta\tb\nbatch\tna\t1\t2\nG\tx\t50\t6\nH\ty\t7\t8\n"),
    "Firehose": matrix("Hybridization REF\ta\tb\ngene_id\tvalue\tvalue\nTP53|7157\t50\t6\n"),
    "DepMap": matrix(",ModelID,IsDefaultEntryForModel,MYC (4609)\n0,ACH-1,Yes,50\n1,ACH-1,No,6\n"),
    "GEO": ({"expression": "s.txt", "genes": "p.txt"}, {"s.txt": SERIES, "p.txt": PLATFORM}),
    "Salmon": (
        {"expression": "in", "tx2gene": "t.csv"},
        {
            "in/a/quant.sf": QUANT,
            "in/b/quant.sf": QUANT,
            "t.csv": "tx,gene\nENST01,TP53\nENST02,MYC\n",
        },
    ),
    "GDC": (
        {"expression": "in"},
        {
            GDC_STAR.format("a"): STAR,
            "in/gdc_sample_sheet.tsv": f"File Name\tCase ID\tSample ID\n{GDC_STAR.format('a')[3:]}\tP\tS\n",
        },
    ),
    "cBioPortal": (
        {"expression": "in"},
        {
            "in/data_mrna_seq_tpm.txt": "Hugo_Symbol\tEntrez_Gene_Id\tT1\tT2\nMYC\t4609\t50\t6\n",
            "in/normals/data_mrna_seq_tpm_normal_samples.txt": "Hugo_Symbol\tN1\nMYC\t5\n",
            "in/meta_mrna_seq_tpm.txt": "profile_name: TPM\ndata_filename: data_mrna_seq_tpm.txt\n",
            "in/data_clinical_sample.txt": "#a\tb\nPATIENT_ID\tSAMPLE_ID\nP1\tT1\nP2\tT2\n",
        },
    ),
    "samples": beside(
        "samples", "sample,patient,state,age\nP1,A,tumor,>89\nP2,A,normal,61\nP3,B,tumor,70\n"
    ),
    "classes": (
        {"expression": "matrix.csv", "samples": "s.cls"},
        {"s.cls": "4 2 1\n# a b\n0 0 1 1\n"},
    ),
    "clinical": beside(
        "clinical",
        "patient,Baseline,,OS,\n,age,figo_stage,months,status\nP1,61,IIB,5,Dead\nP2,58,I,3,Alive\nP2,58,I,9,Alive\n",
    ),
    "trial": beside(
        "clinical", "USUBJID,PARAMCD,AVAL,CNSR\nP1,OS,10 days,0\nP1,PFS,4 days,1\nP2,OS,7 days,1\n"
    ),
    "dates": beside(
        "clinical",
        "patient,from,died,seen\nP1,13/01/2020,02/03/2021,\nP2,1 Feb 2020,,2021-05-06\n",
        start="from",
        end=["died", "seen"],
    ),
    "GDC clinical": (
        {"expression": "matrix.csv", "clinical": "in"},
        {
            "in/clinical.tsv": "case_submitter_id\tvital_status\tdays_to_death\nP1\tDead\t40\nP2\tAlive\t'--\n",
            "in/follow_up.tsv": "case_submitter_id\tdays_to_follow_up\nP2\t30\nP2\t90\n",
        },
    ),
    "Firehose clinical": beside(
        "clinical", "Hybridization REF\tP1\tP2\nage\t61\t70\nOS_days\t4\t5\nOS\t1\t0\n"
    ),
    "HGNC": beside(
        "genes", "hgnc_id\tsymbol\tentrez_id\tprevious_symbols\nHGNC:1\tTP53\t7157\tP53|X\n"
    ),
    "gene list": beside("keep_genes", "gene,score\nTP53,1\nMYC,2\n"),
    "GMT": beside("gene_sets", "one\t\tTP53\tMYC\ntwo\thttp://a\tEGFR\tMYC\tTP53\n"),
    "sets in columns": beside("gene_sets", "one,two\nTP53,EGFR\nMYC,\n"),
    "table of sets": beside("gene_sets", "gene_set,gene\none,TP53\none,MYC\ntwo,EGFR\n"),
    "decoupler": beside("gene_sets", "source,target,weight\none,TP53,1\none,MYC,-1\ntwo,EGFR,1\n"),
    "JSON sets": beside("gene_sets", '{"one": ["TP53", "MYC"],\n"two": {"geneSymbols": ["EGFR"]}}'),
    "MAF": beside("mutations", MAF),
    "MAF for each sample": (
        {"expression": "matrix.csv", "mutations": "in"},
        {
            "in/P1.maf": MAF.replace("P1", "TUMOR").replace("P2", "TUMOR"),
            "in/P2.maf": MAF.partition("\n")[0],
            "in/data_gene_panel_matrix.txt": "SAMPLE_ID\tmutations\nP1\tA\nP2\tNA\n",
            "in/data_gene_panel_a.txt": "stable_id: A\ngene_list:\tTP53\tKMT2D\n",
        },
    ),
    "MaxQuant": matrix(
        "Protein IDs,Gene names,Intensity a,Intensity b,LFQ intensity a,LFQ intensity b,Reverse\n"
        "P1,TP53;X,9,8,1000,0,\nP2,MYC,9,8,3000,400,\nREV__P3,,9,8,50,60,+\n",
        unit="intensity",
    ),
    "DIA-NN": matrix(
        "Run,Protein.Group,Genes,PG.MaxLFQ,Lib.PG.Q.Value\na,P1,TP53,900,0\nb,P1,TP53,80,0.5\n",
        unit=None,
    ),
    "Olink": matrix(
        "Assay,IL6,IL8,Plate ID\nOlinkID,OID1,OID2,\na,2.5,1,P1\nb,3,4,P1\nLOD,1,1,\n", unit=None
    ),
    "qPCR": matrix(
        "* Block = 96\nWell,Sample Name,Target Name,CT\n1,a,GAPDH,18\n2,a,GAPDH,19\n3,a,MYC,25\n"
        "4,b,GAPDH,19\n5,b,MYC,Undetermined\n6,NTC,MYC,39\n",
        unit="ct",
        reference_genes=["GAPDH"],
    ),
    "NanoString": (
        {"expression": "in", "unit": "counts"},
        {"in/a.RCC": RCC, "in/b.RCC": RCC.replace("50", "70")},
    ),
    "missing codes": beside(
        "clinical",
        "patient,age,grade,OS_MONTHS,OS_STATUS\nP1,999,.,5,1\nP2,60,G1,-Inf,9\nP3,50,G2,7,0\n",
    ),
    "hierarchy": (
        {"gene_sets": "s.gmt", "hierarchy": "h.csv"},
        {"s.gmt": "one\t\tTP53\n", "h.csv": "pathway,subsystem,system\none,b,c\n"},
    ),
}
CELLS = [
    *(
        "",
        " ",
        '"',
        '""',
        "#",
        "!",
        "NA",
        "-1",
        "0",
        "1e999",
        "1e30",
        "1,5",
        "1.234",
        "²",
        "٣",
        "é",
        "\0",
    ),
    *(
        "gene",
        "sample",
        "patient",
        "TP53",
        ">89",
        "#DIV/0!",
        "2020-02-30",
        "5 days",
        "a b c",
        "9" * 30,
    ),
    *("\t", ",", ";", "\n", "\r", "\ufeff", "(", "|"),
]


def spoil(text, rng):
    """One to three changes, of the kinds that a cut download or a hand edit makes."""
    for _ in range(rng.randint(1, 3)):
        parts = text.splitlines(True) if rng.random() < 0.3 else re.split(r"([\t,;\n])", text)
        parts = parts or [""]
        one, other = rng.randrange(len(parts)), rng.randrange(len(parts))
        match rng.choice(["cut", "drop", "swap", "repeat", "shuffle", *["retype"] * 3]):
            case "cut":
                parts = [text[: rng.randint(0, len(text))]]
            case "drop":
                del parts[one]
            case "swap":
                parts[one], parts[other] = parts[other], parts[one]
            case "repeat":
                parts.insert(other, parts[one])
            case "shuffle":
                parts = rng.sample(lines := text.splitlines(True), len(lines))
            case "retype":
                parts[one] = rng.choice(CELLS)
        text = "".join(parts)
    return text


def run(lab, options, files):
    paths = {"matrix.csv": lab.write("matrix.csv", MATRIX), "in": lab.folder / "in"}
    for name, text in files.items():
        paths[name] = lab.write(name, "")
        paths[name].write_bytes(text.encode())
    options = {k: paths.get(v, v) if isinstance(v, str) else v for k, v in options.items()}
    if "gene_sets" in options:
        if not lab.study.exists():
            comi_sql.import_cohort(lab.study, "C", paths["matrix.csv"], unit="tpm")
        hierarchy = [options["hierarchy"]] if "hierarchy" in options else []
        return comi_sql.annotate(lab.study, options["gene_sets"], hierarchy=hierarchy, replace=True)
    shutil.rmtree(lab.study, ignore_errors=True)
    return str(comi_sql.import_cohort(lab.study, "C", **{"unit": "tpm"} | options))


@pytest.mark.parametrize("name", CASES)
def test_spoilt_files_give_a_study_or_a_clear_error(lab, name):
    options, files = CASES[name]
    assert run(lab, options, files)
    for seed in range(ROUNDS):
        rng = random.Random(f"{name} {seed}")
        target = rng.choice(list(files))
        text, message = spoil(files[target], rng), None
        # A hang ends the run with its stack, rather than never.
        faulthandler.dump_traceback_later(300, exit=True)
        try:
            run(lab, options, files | {target: text})
        except comi_sql.ComiError as error:
            message = str(error)
        except Exception as error:
            error.add_note(f"Seed {seed}, {target}: {text!r}")
            raise
        finally:
            faulthandler.cancel_dump_traceback_later()
        assert (lab.study / "comi-study.json").exists() or message
        assert message is None or (len(message) < 1000 and "\n" not in message), (seed, text)


@pytest.mark.parametrize("ending", ["rds", "h5ad", "sav"])
def test_spoilt_binary_files_give_a_study_or_a_clear_error(lab, ending):
    path, options = lab.folder / f"saved.{ending}", {"unit": "rsem"}
    if ending == "rds":
        path.write_bytes(lzma.decompress((FIXTURES / "objects/odd.rds").read_bytes()))
        options |= {"time_unit": "months"}
    elif ending == "sav":
        pyreadstat.write_sav(pd.DataFrame({"gene": ["TP53", "MYC"], "a": [50, 6]}), path)
    else:
        pytest.importorskip("anndata").AnnData(np.full((2, 3), 50.0)).write_h5ad(path)
    whole = path.read_bytes()
    assert comi_sql.import_cohort(lab.study, "C", path, **options).genes
    for seed in range(ROUNDS // 2):
        rng, message = random.Random(f"{ending} {seed}"), ""
        place = rng.randrange(len(whole))
        path.write_bytes(whole[:place] + (b"\x07" + whole[place + 1 :] if seed % 3 else b""))
        shutil.rmtree(lab.study, ignore_errors=True)
        try:
            comi_sql.import_cohort(lab.study, "C", path, **options)
        except comi_sql.ComiError as error:
            message = str(error)
        assert (lab.study / "comi-study.json").exists() or 0 < len(message) < 1000, seed
