"""That a page's sentences, badges and methods say only what was computed."""

import numpy as np
import polars as pl
import pytest
from helpers import matrix_frame, rows, value
from pages import Page, check_figures, check_tables, figure_texts, findings

import comi_sql
from comi_sql.report import write_report

pytestmark = pytest.mark.slow


def import_cohort(study, name, seed, disease, effects, silent=(), n=150):
    """`effects` has the log hazard ratios of some genes. Those in `silent` are barely expressed."""
    rng, samples = np.random.default_rng(seed), [f"{name}{k:03}" for k in range(n)]
    z = {f"G{k}": rng.normal(size=n) for k in range(60)}
    risk = sum(effect * z[gene] for gene, effect in effects.items())
    clinical = {"patient": samples, "OS_MONTHS": rng.exponential(30 / np.exp(risk)), "OS_STATUS": 1}
    values = {gene: 2 ** (x / 2 + (-4 if gene in silent else 8)) for gene, x in z.items()}
    tables = {"clinical": pl.DataFrame(clinical), "disease": disease}
    comi_sql.import_cohort(study, name, matrix_frame(values, samples), unit="tpm", **tables)


@pytest.fixture(scope="module")
def diseases(tmp_path_factory):
    """G0 is a hit in all four cohorts, but one barely expresses it. G1 is weak in two."""
    study = tmp_path_factory.mktemp("diseases") / "study"
    import_cohort(study, "Breast1", 1, "breast", {"G0": 0.6, "G1": 0.2})
    import_cohort(study, "Breast2", 2, "breast", {"G0": 0.6})
    import_cohort(study, "Breast3", 3, "breast", {"G0": -0.6}, silent=["G0"])
    import_cohort(study, "Brain", 4, "GBM", {"G0": 0.6, "G1": 0.2})
    return study


def report(study, folder, **settings):
    with comi_sql.connect(study) as con:
        write_report(con, folder / "report.html", **settings)
    return Page.of(folder / "report.html")


def test_a_hit_replicates_only_where_it_was_tested_and_in_its_disease(diseases, tmp_path):
    page = report(diseases, tmp_path)
    assert ("Replicated", "1 of them does so in Breast2 too: G0.") in page.card("Breast1")[0]
    assert "Replicated" not in dict(page.card("Brain")[0])
    ((_, pooled),), _ = page.card("Across cohorts")
    assert pooled.startswith("Pooled over Breast1, Breast2 and Breast3 (breast cancer), 1 of 60")
    assert "G0 (worse when high, tested in Breast1 and Breast2)" in pooled


def test_cohorts_of_two_diseases_or_of_none_are_not_pooled(diseases, tmp_path):
    page = Page.of(comi_sql.gene_report(diseases, "G0", tmp_path, cohorts=["Breast1", "Brain"]))
    wanted = ("Not analysed", "Pooled survival: no two cohorts are of one disease.")
    assert page.card("Across cohorts")[0] == [wanted]
    for seed, name in enumerate("XY"):
        import_cohort(tmp_path / "study", name, seed, None, {"G0": 0.6})
    page = report(tmp_path / "study", tmp_path)
    assert "Replicated" not in dict(findings(page.root))
    assert "--disease" in page.panel("Across cohorts", "Pooled survival").text


def test_only_what_is_pooled_stands_above_the_diamond(diseases, tmp_path):
    page = Page.of(comi_sql.gene_report(diseases, "G0", tmp_path))
    panel = page.panel("Across cohorts", "Pooled survival")
    assert findings(panel)[0][1].startswith("Pooled over Breast1 and Breast2, high G0")
    assert findings(panel)[1][0] == "Replicated"
    texts = figure_texts(panel.all("figure")[0])
    assert "not expressed" in texts
    assert sum(" to " in (text or "") for text in texts) == 3
    assert check_figures(panel, comi_sql.connect(diseases)) >= 9


def test_two_weak_results_are_no_replication(tmp_path):
    for seed, name in enumerate("XY", 5):
        import_cohort(
            tmp_path / "study", name, seed, "breast", {"G1": 0.2 if name == "X" else 0.37}
        )
    page = Page.of(comi_sql.gene_report(tmp_path / "study", "G1", tmp_path))
    assert [findings(page.panel(name, "Survival"))[0][0] for name in "XY"] == ["Weak"] * 2
    assert "Replicated" not in dict(findings(page.root))


@pytest.fixture(scope="module")
def whole(study, tmp_path_factory):
    return report(study, tmp_path_factory.mktemp("whole"), cohorts=["A"])


def test_the_summary_has_each_chapters_finding_and_a_chapter_draws_its_gene(whole):
    summary = whole.card("A")[0]
    for title in ("Pathways", "A risk signature", "Mutations", "Markers by CoMI"):
        assert findings(whole.panel("A", title))[0] in summary
    assert findings(whole.panel("A", "A risk signature"))[0][0] == "Cross-validated"
    for title in ("Differences", "Survival", "Genes with two levels"):
        panel = whole.panel("A", title)
        said = " ".join(text for pair in findings(panel) if pair in summary for text in pair)
        commands = [pre.text.split() for pre in panel.all("pre", "command")]
        drawn = [words[words.index("--gene") + 1] for words in commands if "--gene" in words]
        assert drawn
        assert all(gene in said for gene in drawn)


def test_a_folded_panel_shows_its_strongest_badge(whole):
    panel = whole.panel("A", "Genes with two levels")
    assert [badge for badge, _ in findings(panel)] == ["Described", "Survives correction"]
    assert panel.all("summary")[0].all("span")[0].text == "Survives correction"


def test_the_methods_are_of_what_was_run(whole, lab):
    methods = whole.root.all("p", "methods")[0].text
    for words in (
        "Sequencing depth in A was equalised",
        "split a gene between its modes",
        "the log scale and the linear scale",
        "related to each mutant gene",
        "compared between the clusters",
        "a sandwich variance",
    ):
        assert words in methods
    rng, samples = np.random.default_rng(0), [f"s{k}" for k in range(40)]
    clinical = {"patient": samples, "OS_MONTHS": rng.exponential(30, 40), "OS_STATUS": 1}
    genes = matrix_frame({f"G{k}": rng.normal(8, 1, 40) for k in range(50)}, samples)
    lab.load(genes, unit="log2", clinical=pl.DataFrame(clinical | {"plate": ["p1", "p2"] * 20}))
    methods = report(lab.study, lab.folder).root.all("p", "methods")[0].text
    assert "stratified by plate" in methods
    assert "Sequencing depth" not in methods
    assert "Kaplan-Meier" not in methods


def test_real_erbb2_adjusted_for_age(genomics, genomics_study, tmp_path):
    page = comi_sql.gene_report(
        genomics_study, "HER2", tmp_path, cohorts=["BRCA"], adjust_for=["age"]
    )
    panel = Page.of(page).panel("BRCA", "Mutations and copy number")
    drawn = " ".join(filter(None, figure_texts(panel.all("figure")[0])))
    (sentence,) = (text for _, text in findings(panel) if "copy number" in text)
    assert "adjusted for age" in drawn
    assert sentence.split("p = ")[1].rstrip(").") in drawn
    assert "of 30 mutants" in drawn
    assert any("times the rest's" in text for _, text in findings(panel))
    root = Page.of(page).root
    assert check_tables(root, genomics) > 8
    assert check_figures(root, genomics) > 10
    assert "pathologic" not in " ".join(caveat.text for caveat in root.all("p", "caveats"))


def test_real_doubtful_samples_are_those_that_are_analysed(genomics, genomics_study, tmp_path):
    page = report(genomics_study, tmp_path, cohorts=["GBM"])
    query = "SELECT count(problems) FROM sample_quality('GBM') WHERE state IN ('tumor', 'normal')"
    assert f"include {value(genomics, query)} samples that may be" in page.card("GBM")[1]
    assert "Doubtful samples" in page.panel("GBM", "Samples").text
    assert rows(genomics, page.panel("GBM", "Samples").all("pre", "sql")[-1].text)
