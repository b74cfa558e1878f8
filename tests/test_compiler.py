"""Kernels outlast a bad cache and Ctrl-C."""

import errno
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pyarrow as pa
import pytest

from comi_sql.numerics import compiler, interrupts
from comi_sql.udfs.core.declare import Udf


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
