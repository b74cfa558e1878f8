"""Which rows of a mutation table make a mutant, of which gene and in which sample."""

import pytest
from helpers import column, rows

HEAD = "Hugo_Symbol Tumor_Sample_Barcode Variant_Classification"


@pytest.fixture
def cohort(lab):
    lab.load("gene a b c d\n TP53 1 2 3 4", all_tumors=True)
    return lab


def sequence(lab, text, **options):
    text = f"#sequenced_samples: a b c d\n{text}"
    return lab.load(mutations=lab.write("m.tsv", text), replace=True, **options)


def counts(con):
    found = rows(con, "SELECT gene, mutated, sequenced FROM mutation_counts('C')")
    return {gene: (mutated, sequenced) for gene, mutated, sequenced in found}


def test_failed_germline_and_uncalled_rows_are_rejected_counted_and_kept_apart(cohort):
    text = f"""{HEAD} FILTER Mutation_Status Validation_Status
        KRAS a Missense_Mutation PASS Somatic Valid
        KRAS b Missense_Mutation wga _ _
        KRAS c Missense_Mutation oxog,wga Somatic _
        KRAS d Missense_Mutation . UNCALLED _
        ATM a Missense_Mutation PASS GERMLINE _
        ATM b Missense_Mutation PASS Somatic Invalid
        ATM z Missense_Mutation PASS Somatic _
        Unknown a IGR PASS Somatic _"""
    con = sequence(cohort, text)
    assert counts(con) == {"KRAS": (2, 4)}
    assert column(con, "SELECT filter FROM mutations ORDER BY sample") == ["PASS", "wga"]
    assert column(con, "SELECT mutation_burden FROM samples ORDER BY sample") == [1, 1, 0, 0]
    assert len(rows(con, "FROM rejected_mutations")) == 5
    expected = "failed FILTER (1: 'oxog'); germline (1); no gene (1); uncalled (1); validation: invalid (1)"
    assert expected in str(cohort.report)
    assert "1 of other samples" in str(cohort.report)
    kept = sequence(cohort, text, keep_calls=["Germline", "oxog"])
    assert counts(kept) == {"KRAS": (3, 4), "ATM": (1, 4)}


def test_a_sample_that_failed_as_a_whole_is_not_wild_type(cohort):
    failed = "".join(f"G{i} b Missense_Mutation contest\n" for i in range(20))
    assert counts(sequence(cohort, f"{HEAD} FILTER\n{failed}KRAS a Nonsense PASS")) == {
        "KRAS": (1, 3)
    }


def test_a_gene_is_one_under_its_earlier_symbol_and_its_entrez_id(cohort):
    text = f"""{HEAD} Entrez_Gene_Id Chromosome
        MLL3 a Missense_Mutation 0 7
        KMT2C b Missense_Mutation 58508 7
        Unknown c Missense_Mutation 58508 7
        MLL2 a Missense_Mutation 9757 19
        KMT2D b Missense_Mutation _ 12
        MLL2 c Missense_Mutation _ chr19
        FAM46C a Missense_Mutation _ 1"""
    mutated = {gene: count for gene, (count, _) in counts(sequence(cohort, text)).items()}
    assert mutated == {"KMT2C": 3, "KMT2B": 1, "KMT2D": 1, "MLL2": 1, "FAM46C": 1}
    assert "'MLL2 as KMT2B', 'MLL3 as KMT2C'" in str(cohort.report)
    assert counts(sequence(cohort, "Entrez_Gene_Id sample\n 7157 a")) == {"TP53": (1, 4)}


def test_an_unknown_class_goes_by_the_protein_or_leaves_the_gene_missing(cohort):
    text = f"""{HEAD} HGVSp_Short
        TP53 a _ p.R175H
        TP53 b Targeted_Region p.Thr125=
        TP53 c COULD_NOT_DETERMINE _
        TP53 d Unknown p.E746_A750del
        FLT3 a ITD _
        FLT3 a Odd _"""
    con = sequence(cohort, text)
    assert counts(con) == {"TP53": (2, 3), "FLT3": (1, 4)}
    assert "unknown class (2: 'COULD_NOT_DETERMINE', 'Odd')" in str(cohort.report)


def test_terts_promoter_counts_and_no_other_flank(cohort):
    text = f"""{HEAD} Start_Position
        TERT a 5'Flank 1295228
        TERT b upstream_gene_variant _
        TERT c 5'Flank 1299000
        TERT d 3'Flank _
        EGFR a 5'Flank _"""
    assert counts(sequence(cohort, text)) == {"TERT": (2, 4), "EGFR": (0, 4)}


@pytest.mark.parametrize(
    "text",
    [
        "Func.refGene Gene.refGene ExonicFunc.refGene Sample\n exonic TP53 synonymous_SNV a\n"
        "splicing TP53 . b\n exonic TP53 stopgain c\n intronic TP53 . d",
        "HugoSymbol ModelID VariantInfo\n TP53 a synonymous_variant\n TP53 b stop_lost\n TP53 c start_lost",
        "gene sample kind\n TP53 a Silent\n TP53 b Missense\n TP53 c Frameshift",
        "gene sample ProteinChange\n TP53 a T125T\n TP53 b R175H\n TP53 c _",
    ],
)
def test_other_programs_tables(cohort, text):
    assert counts(sequence(cohort, text)) == {"TP53": (2, 4)}


def test_a_file_for_each_sample(cohort):
    header = HEAD.replace(" ", "\t") + "\n"
    cohort.write("mafs/a.mutect2.filtered.maf", f"{header}TP53\t__UNKNOWN__\tNonsense_Mutation\n")
    cohort.write("mafs/b_vs_blood.maf", f"{header}KRAS\tTUMOR\tMissense_Mutation\n")
    cohort.write("mafs/c.maf", f"#version 2.4\n{header}")
    con = cohort.load(mutations=cohort.write("mafs/d.maf", "").parent)
    assert counts(con) == {"TP53": (1, 3), "KRAS": (1, 3)}
    assert "do not count as sequenced: 'd.maf'" in str(cohort.report)


def test_panels_cover_the_genes_of_their_lists_and_na_is_the_exome(cohort):
    matrix = "SAMPLE_ID\tmutations\na\tBIG\nb\tSMALL\nc\tNA\nd\tSMALL\n"
    cohort.write("data_gene_panel_matrix.txt", matrix)
    cohort.write("data_gene_panel_big.txt", "stable_id: BIG\ngene_list:\tKMT2C\tIDH1\n")
    cohort.write("gene_panels/small.txt", "stable_id: SMALL\r\ngene_list: MLL3\tTP53\r\n")
    con = sequence(cohort, f"{HEAD}\n KMT2C a Nonsense\n IDH1 a Missense\n TTN c Missense")
    assert counts(con) == {"KMT2C": (1, 4), "IDH1": (1, 2), "TTN": (1, 1)}


@pytest.mark.parametrize(
    "options",
    [
        {"sample_column": "case"},
        {"samples": "sample patient state\n D1 P1 tumor\n D2 P2 tumor\n D3 P2 normal"},
        {"samples": "dna rna\n D1 t1\n D2 t2"},
        {"samples": "sample exome\n t1 D1\n t2 D2"},
        {"clinical": "patient exome\n P1 D1\n P2 D2"},
    ],
)
def test_dna_has_other_ids_than_rna(lab, options):
    table = "sample patient state\n t1 P1 tumor\n n1 P1 normal\n t2 P2 tumor"
    lab.load("gene t1 n1 t2\n TP53 1 2 3", samples=table)
    path = lab.write("m.tsv", f"{HEAD} case\n TP53 D1 Nonsense P1\n TP53 D2 Silent P2")
    lab.refuses("No sample is in both.*Give --samples a table", mutations=path)
    lab.refuses("m.tsv has no column 'who'", mutations=path, sample_column="who")
    query = "SELECT sample, value FROM assay_values('C', assay := 'mutation') ORDER BY ALL"
    assert rows(lab.load(mutations=path, **options), query) == [("t1", 1), ("t2", 0)]
