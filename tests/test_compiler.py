"""Kernels give in Python what they give compiled, and outlast a bad cache and Ctrl-C."""

import errno
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import polars as pl
import pyarrow as pa
import pytest
from helpers import frame, matrix_frame
from polars.testing import assert_frame_equal

from comi_sql.numerics import compiler, interrupts
from comi_sql.udfs.core.declare import Udf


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


def fresh_kernel(monkeypatch, cache):
    """A kernel as a new process would have it, with its cache in this folder."""
    monkeypatch.setattr(compiler._numba().config, "CACHE_DIR", str(cache))
    monkeypatch.setattr(compiler, "_say_once", said := mock.Mock())
    kernel = compiler.kernel(twice)
    return kernel, lambda: " ".join(call.args[0] for call in said.call_args_list)


def twice(x):
    return 2 * x


@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
def test_a_cache_that_is_cut_short_is_written_again(tmp_path, monkeypatch, ending):
    assert fresh_kernel(monkeypatch, tmp_path)[0](2) == 4
    (path,) = tmp_path.rglob(f"*{ending}")
    path.write_bytes(path.read_bytes()[:40])
    for hits in (0, 1):
        kernel, _ = fresh_kernel(monkeypatch, tmp_path)
        assert kernel(2) == 4
        assert kernel._compiled.stats.cache_hits.total() == hits


@pytest.mark.parametrize("fault", ["read-only", "full"])
def test_a_cache_that_cannot_be_written_is_named_and_stops_nothing(tmp_path, monkeypatch, fault):
    if fault == "full":
        full = mock.Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))
        monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    else:
        (tmp_path / "kernels").touch()
    kernel, said = fresh_kernel(monkeypatch, tmp_path)
    assert kernel(2) == 4
    assert f"cannot be cached in {tmp_path}" in said()
    assert "NUMBA_CACHE_DIR" in said()


def test_ctrl_c_waits_for_the_compilers_next_pass(tmp_path, monkeypatch):
    kernel, _ = fresh_kernel(monkeypatch, tmp_path)
    survived = []

    def press(_):
        signal.raise_signal(signal.SIGINT)
        survived.append(True)

    with monkeypatch.context() as patch:
        patch.setattr(compiler, "_say_once", press)
        patch.setattr(twice, "__module__", "comi_sql.test")
        with pytest.raises(KeyboardInterrupt):
            kernel(2)
    assert (survived, kernel._compiled.signatures) == ([True], [])
    assert kernel(2) == 4
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_stops_another_threads_work_at_its_next_kernel(tmp_path, monkeypatch):
    kernel, _ = fresh_kernel(monkeypatch, tmp_path)
    begun, pressed = threading.Event(), threading.Event()

    def work(*_):
        begun.set()
        pressed.wait()
        return [kernel(2)]

    udf = Udf("work", {}, pa.int32(), work)
    with ThreadPoolExecutor(1) as pool, interrupts.counting():
        running = pool.submit(udf.run)
        begun.wait()
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        pressed.set()
        assert isinstance(running.exception(), KeyboardInterrupt)
        assert pool.submit(udf.run).result().to_pylist() == [4]
