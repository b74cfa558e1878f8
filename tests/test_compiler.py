"""Kernels that Python runs give what they give compiled."""

import sys
from unittest import mock

import polars as pl
import pytest
from helpers import frame, matrix_frame
from polars.testing import assert_frame_equal

from comi_sql.udfs.core import compiler


def compare(con, query):
    compiled = frame(con, query)
    with (
        mock.patch.object(compiler, "_first", compiler._FirstQuestion()) as first,
        mock.patch.object(compiler, "sys", mock.Mock(modules={}, stderr=sys.stderr)),
    ):
        plain = frame(con, query)
    assert first.values > 0
    assert_frame_equal(plain, compiled, rel_tol=1e-7, abs_tol=1e-10)


@pytest.mark.parametrize("gene", ["UP01", "RISK01", "SWITCH1", "SWITCH2", "DOWN01"])
@pytest.mark.parametrize(
    "call",
    [
        "gene_summary('{}')",
        "gene_summary('{}', ['age', 'stage'], 'sex')",
        "density('B', '{}')",
        "kaplan_meier('B', '{}', 'best')",
    ],
)
def test_one_gene_is_the_same_uncompiled(con, call, gene):
    compare(con, f"FROM {call.format(gene)}")


def test_modes_are_the_same_uncompiled(con):
    compare(con, "FROM kaplan_meier('A', 'SWITCH1', 'mode')")


@pytest.mark.parametrize("gene", ["SAME", "ZERO", "NONE", "HALF", "ONE", "EXACT"])
def test_odd_genes_are_the_same_uncompiled(lab, gene):
    names = [f"p{i:02}" for i in range(60)]
    genes = {
        "SAME": [50] * 60,
        "ZERO": [0] * 60,
        "NONE": [None] * 60,
        "HALF": [None] * 5 + [0, 900] * 27 + [3],
        "ONE": [None] * 59 + [70],
        "EXACT": range(100, 160),
    }
    samples = pl.DataFrame({"sample": names, "state": ["normal"] * 5 + ["tumor"] * 55})
    clinical = pl.DataFrame({"patient": names, "OS_MONTHS": range(1, 61), "OS_STATUS": 1})
    con = lab.load(matrix_frame(genes, names), samples=samples, clinical=clinical)
    compare(con, f"FROM gene_summary('{gene}', universe := 'all')")
