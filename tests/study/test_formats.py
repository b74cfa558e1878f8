"""Studies that earlier releases stored. The fixtures stand for users' own: never write them again."""

import json
import shutil
from unittest import mock

import numpy as np
import polars as pl
import pytest
from helpers import FIXTURES, cli, column, refuses, rows, value

import comi_sql
from comi_sql import ComiError
from comi_sql.importing.studies import change

EARLIER = ["format-1", "format-2"]


def stored_format(lab):
    return json.loads((lab.study / "comi-study.json").read_text())["format"]


def assert_whole(con):
    # The cohorts are panels of TPM, whose pseudocount is 0.02.
    log2_fc = np.log2(np.add([31, 63, 63, 127], 0.02)).mean() - np.log2([1.02, 3.02]).mean()
    for cohort in ("A", "it's 001"):
        expected = {
            "unit, genes, tumors, normals, endpoints FROM cohorts WHERE": ("tpm", 3, 4, 2, ["OS"]),
            "chromosome FROM genes WHERE gene = 'UP' AND": ("7",),
            "patient, state, batch FROM samples WHERE sample = 'N2' AND": ("P2", "normal", "b"),
            "age FROM patients WHERE patient = 'P3' AND": (72,),
            "number FROM attributes WHERE sample = 'T4' AND name = 'age' AND": (45,),
            "count(*), sum(months), sum(event) FROM survival WHERE": (3, 47.5, 2),
            "id, reason FROM exclusions WHERE": ("P4", "no follow-up time"),
            "min(file) FROM sources WHERE role = 'clinical' AND": ("clinical.tsv",),
            "count(value), sum(value) FROM expression WHERE": (17, 567),
            "log2_fc FROM comi_scores WHERE gene = 'UP' AND": (pytest.approx(log2_fc),),
            "n_control + n_target FROM comi_scores WHERE gene = 'GAP' AND": (5,),
            "list(gene ORDER BY gene) FROM gene_set_members WHERE": (["GAP", "UP"],),
        }
        for query, row in expected.items():
            assert rows(con, f"SELECT {query} cohort = ?", cohort) == [row]
    assert column(con, "SELECT name FROM pathway_hierarchy ORDER BY name") == ["Cell", "Cycle"]


@pytest.mark.parametrize("name", [*EARLIER, "format-3", "format-3-assays", "format-4"])
def test_a_stored_study_opens_whole_and_takes_changes(lab, name):
    shutil.copytree(FIXTURES / name, lab.study)
    before = lab.files()
    assert_whole(comi_sql.connect(lab.study))
    assert before.items() <= lab.files().items()

    assert_whole(lab.load("gene a b\n X 1 2", cohort="NEW"))
    assert stored_format(lab) == 4


@pytest.mark.parametrize("name", EARLIER)
def test_the_converted_copy_is_made_once_and_goes_with_the_next_change(lab, name):
    shutil.copytree(FIXTURES / name, lab.study)
    first, second = (cli("sql", lab.study, "FROM comi_scores ORDER BY ALL") for _ in range(2))
    assert ("Converting" in first.stderr, "Converting" in second.stderr) == (True, False)
    assert first.stdout == second.stdout != ""
    assert cli("remove", lab.study, "A").returncode == 0
    assert len(list((lab.study / "snapshots").iterdir())) == 1


def test_a_read_only_study_opens(lab):
    shutil.copytree(FIXTURES / "format-2", lab.study)
    before = lab.files()
    scratch = lab.folder / "temporary"
    scratch.mkdir()
    with mock.patch("tempfile.mkdtemp", side_effect=[PermissionError, str(scratch)]):
        assert_whole(comi_sql.connect(lab.study))
    assert lab.files() == before


def test_a_failed_change_does_not_upgrade_a_study(lab):
    shutil.copytree(FIXTURES / "format-1", lab.study)
    with pytest.raises(ComiError, match="no cohort 'Z'"):
        comi_sql.remove_cohort(lab.study, "Z")
    assert stored_format(lab) == 1
    assert_whole(comi_sql.connect(lab.study))


def rewrite(lab, table, change):
    (path,) = lab.study.glob(f"snapshots/*/{table}/cohort=A/data.parquet")
    change(pl.read_parquet(path, hive_partitioning=False)).write_parquet(path)


def as_transcriptome(lab, unit):
    """Cohort A of format 1 with 2,000 genes, each a third as high in its two normals."""
    shutil.copytree(FIXTURES / "format-1", lab.study)
    (path,) = lab.study.glob("snapshots/*/samples/cohort=A/data.parquet")
    is_normal = (pl.read_parquet(path).sort("position")["state"] == "normal").to_numpy()
    values = np.outer(np.geomspace(1, 1000, 2000), np.where(is_normal, 1 / 3, 1)).astype("f4")
    genes = pl.Series("gene", ["ENSG00000141736", *(f"G{i:04}" for i in range(1, 2000))])
    rewrite(lab, "cohorts", lambda facts: facts.with_columns(unit=pl.lit(unit), genes=2000))
    rewrite(lab, "genes", lambda old: old[[0] * 2000].with_columns(genes, gene_id=genes))
    rewrite(
        lab, "expression", lambda _: pl.DataFrame([genes, pl.Series("values", values.tolist())])
    )
    return comi_sql.connect(lab.study)


@pytest.mark.parametrize("unit", ["fpkm", "tpm", "fpkm-uq"])
def test_an_earlier_cohort_of_rates_is_scaled(lab, unit):
    con = as_transcriptome(lab, unit)
    assert value(con, "SELECT max(abs(log2_fc)) FROM comi_scores('A')") < 1e-5


def test_an_earlier_cohort_of_counts_is_kept_and_has_no_raw_ones(lab):
    con = as_transcriptome(lab, "counts")
    assert value(con, "SELECT max(log2_fc) FROM comi_scores('A')") == pytest.approx(1.58, abs=0.01)
    refuses(con, "FROM raw_counts('A')", "kept no raw counts. Import it again")


def test_an_earlier_studys_missing_file_is_named_and_nothing_is_lost(lab):
    shutil.copytree(FIXTURES / "format-2", lab.study)
    (path,) = lab.study.glob("snapshots/*/survival/cohort=A/data.parquet")
    path.unlink()
    con = comi_sql.connect(lab.study)
    refuses(con, "FROM survival_scan('A')", "survival/cohort=A/data.parquet is missing")
    assert len(rows(con, "FROM comi_scores(?)", "it's 001")) == 3
    lab.refuses("cohort=A/data.parquet is missing", "gene a b\n X 1 2", cohort="NEW")
    assert stored_format(lab) == 2
    assert len(rows(lab.load("gene a b\n X 1 2", cohort="A"), "FROM cohorts")) == 2


def test_an_earlier_studys_deleted_gene_sets_are_named(lab):
    shutil.copytree(FIXTURES / "format-2", lab.study)
    shutil.rmtree(next(lab.study.glob("snapshots/*/gene_sets")))
    refuses(comi_sql.connect(lab.study), "FROM gene_sets", "gene_sets/data.parquet is missing")


@pytest.mark.parametrize("table", ["samples", "cohorts", "genes", "expression", "survival"])
def test_a_spoilt_file_of_an_earlier_study_harms_no_other_cohort(tmp_path, table):
    for seed in range(4):
        study = shutil.copytree(FIXTURES / "format-2", tmp_path / str(seed))
        (path,) = study.glob(f"snapshots/*/{table}/cohort=A/data.parquet")
        content = np.frombuffer(path.read_bytes(), np.uint8).copy()
        content[np.random.default_rng(seed).integers(len(content), size=3)] ^= 4
        path.write_bytes(content.tobytes())
        assert len(rows(comi_sql.connect(study), "FROM comi_scores(?)", "it's 001")) == 3


def test_a_study_of_format_3_is_read_as_it_stands_and_can_be_given_a_disease(lab):
    shutil.copytree(FIXTURES / "format-3", lab.study)
    before = lab.files()
    assert column(comi_sql.connect(lab.study), "SELECT disease FROM cohorts") == [None, None]
    assert lab.files() == before
    con = lab.load(cohort="A", disease="GBM")
    assert column(con, "SELECT disease FROM cohorts ORDER BY cohort") == ["glioblastoma", None]
    assert_whole(con)


def test_a_later_release_may_add_columns_and_tables_unless_it_requires_them(lab):
    shutil.copytree(FIXTURES / "format-3", lab.study)
    with change(lab.study) as draft:
        survival = pl.read_parquet(draft.read("survival", "A"))
        survival.with_columns(entry=0.0).write_parquet(draft.vacate("survival", "A"))
        survival.write_parquet(draft.vacate("origins", "A"))
    assert_whole(comi_sql.connect(lab.study))
    pointer = lab.study / "comi-study.json"
    pointer.write_text(pointer.read_text().replace('"requires": []', '"requires": ["entry times"]'))
    with pytest.raises(ComiError, match="holds 'entry times'.*Upgrade comi-sql"):
        comi_sql.connect(lab.study)


def test_mutations_of_format_3_have_no_filter_alone_or_beside_new_ones(lab):
    shutil.copytree(FIXTURES / "format-3-assays", lab.study)
    query = "SELECT cohort, sample, filter FROM mutations WHERE NOT is_silent ORDER BY ALL"
    earlier = [("A", "T1", None), ("A", "T2", None)]
    assert rows(comi_sql.connect(lab.study), query) == earlier
    calls = lab.write("m.tsv", "gene sample effect FILTER\n UP T4 Nonsense PASS")
    con = lab.load(cohort="it's 001", mutations=calls)
    assert rows(con, query) == [*earlier, ("it's 001", "T4", "PASS")]
    con = lab.load("gene T1 T3\n X 1 2", cohort="A")
    assert rows(con, query) == [earlier[0], ("it's 001", "T4", "PASS")]


def test_format_4_has_diseases_rejected_calls_and_clinical_values_by_sample(lab):
    con = comi_sql.connect(shutil.copytree(FIXTURES / "format-4", lab.study))
    assert column(con, "SELECT disease FROM cohorts ORDER BY cohort") == ["breast cancer", None]
    assert rows(con, "SELECT sample, filter FROM rejected_mutations") == [("T2", "oxog")]
    con = lab.load(cohort="A", clinical="patient smoker\n P1 yes")
    query = "SELECT sample, purity FROM samples WHERE cohort = 'A' AND patient = 'P1' ORDER BY ALL"
    assert rows(con, query) == [("N1", None), ("T1", 0.8)]
