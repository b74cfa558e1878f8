"""Cut, shuffled and retyped copies of small files end in a study or in a clear error.

COMI_SQL_FUZZ_ROUNDS sets how many copies of each file are tried. A failure shows its seed and text.
"""

import faulthandler
import os
import random
import re
import shutil

import pytest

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
    return str(comi_sql.import_cohort(lab.study, "C", unit="tpm", **options))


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
