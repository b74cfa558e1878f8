"""A kill or a full disk at any step of a change leaves a whole study, before or after."""

import errno
import itertools
import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager

import polars as pl
import portalocker
import pytest
from helpers import Lab, cli

import comi_sql
from comi_sql.importing import studies
from comi_sql.importing.studies import open_snapshot
from comi_sql.study.folder import cohort_names
from comi_sql.study.tables import SCHEMAS

OLD, NEW = "gene a b\n G 10 50", "gene a b c\n G 70 80 90"
WRITES = {"os.mkdir", "os.link", "os.rename", "os.remove", "os.rmdir", "open"}
watchers = []
sys.addaudithook(
    lambda event, arguments: watchers and event in WRITES and watchers[0](event, arguments)
)


@contextmanager
def before_each_write(act):
    def watch(event, arguments):
        if event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR):
            watchers.clear()
            try:
                act(event)
            finally:
                watchers.append(watch)

    watchers.append(watch)
    try:
        yield
    finally:
        watchers.clear()


def load(lab, cohort, text, **options):
    path = lab.write(f"{len(text)}.tsv", text)
    return lambda: comi_sql.import_cohort(lab.study, cohort, path, unit="tpm", **options)


CHANGES = {
    "first import": lambda lab: load(lab, "C", NEW),
    "import": lambda lab: load(lab, "D", NEW),
    "replace": lambda lab: load(lab, "C", NEW, replace=True),
    "clinical": lambda lab: (
        lambda: comi_sql.import_cohort(
            lab.study, "C", clinical=pl.DataFrame({"patient": ["a"], "age": [5]})
        )
    ),
    "remove": lambda lab: lambda: comi_sql.remove_cohort(lab.study, "C"),
}


def contents(study):
    """Every stored table, read from a copy so that no snapshot of the study stays locked."""
    if not cohort_names(study):
        return {}
    copy = shutil.copytree(study, study.with_name("copy"))
    snapshot = open_snapshot(copy)
    found = {(t, c): snapshot.file(t, c).read_bytes() for t in SCHEMAS for c in snapshot.cohorts}
    shutil.rmtree(copy)
    return found


def prepared(folder, name):
    lab = Lab(folder)
    if name != "first import":
        load(lab, "C", OLD)()
    return lab, CHANGES[name](lab)


def recovers(lab):
    load(lab, "LATER", OLD)()
    return "LATER" in cohort_names(lab.study) and len(list(lab.study.glob("snapshots/*"))) == 1


@pytest.mark.parametrize("name", CHANGES)
def test_a_kill_at_any_step(tmp_path, name):
    lab, change = prepared(tmp_path / "lab", name)
    before, remains = contents(lab.study), []

    def keep_what_a_kill_would_leave(_):
        remains.append(Lab(tmp_path / str(len(remains))))
        if lab.study.exists():
            shutil.copytree(lab.study, remains[-1].study)

    with before_each_write(keep_what_a_kill_would_leave):
        change()
    after = contents(lab.study)
    assert before != after
    assert len(remains) > 20
    assert all(contents(left.study) in (before, after) for left in remains)
    assert all(map(recovers, remains[::3]))


@pytest.mark.parametrize("name", CHANGES)
def test_a_full_disk_from_any_step_on(tmp_path, name):
    for room in itertools.count(0, 3):
        lab, change = prepared(tmp_path / str(room), name)
        before, writes = contents(lab.study), itertools.count()

        def fill_up(event, room=room, writes=writes):
            if event not in ("os.remove", "os.rmdir") and next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_each_write(fill_up):
                change()
            break
        except OSError:
            assert contents(lab.study) == before
            assert recovers(lab)
    assert room > 10
    assert contents(lab.study) != before


def test_a_real_limit_on_file_size_gives_one_line(lab):
    load(lab, "C", OLD)()
    before = contents(lab.study)
    path = lab.write("big.tsv", "gene a b\n" + "".join(f"G{i} {i} 50\n" for i in range(9000)))
    done = cli(
        *("import", lab.study, "--cohort", "C", "--replace", "--expression", path, "--unit", "tpm"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000)),
    )
    assert done.stderr.splitlines()[-1].startswith("Error: ")
    assert "Traceback" not in done.stderr
    assert contents(lab.study) == before


def test_a_killed_writer_does_not_keep_the_lock(lab):
    load(lab, "C", OLD)()
    script = "import sys, comi_sql.importing.studies as s\nwith s.change(sys.argv[1]) as d: d.remove('C'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, lab.study], **pipes) as writer:
        assert writer.stdout.readline() == b"\n"
        writer.kill()
    assert recovers(lab)
    assert cohort_names(lab.study) == ["C", "LATER"]


@pytest.fixture
def without_locks(monkeypatch):
    """As portalocker reports a file system that has none."""

    def lock(*_):
        raise portalocker.LockException from OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(portalocker, "lock", lock)


def test_without_locks_a_reader_keeps_its_snapshot_for_a_day(lab, without_locks):
    reader = lab.load(OLD)
    lab.load(NEW)
    assert reader.execute("SELECT sum(value) FROM expression").fetchall() == [(60,)]
    for snapshot in (lab.study / "snapshots").iterdir():
        os.utime(snapshot, (0, 0))
    lab.load(OLD)
    assert len(list((lab.study / "snapshots").iterdir())) == 2


def test_without_locks_the_slower_of_two_changes_is_refused(lab, without_locks):
    lab.load(OLD)

    def remove_during_another_change():
        with studies.change(lab.study) as draft:
            draft.remove("C")
            lab.load(NEW, "OTHER")

    with pytest.raises(comi_sql.ComiError, match="Another change .* finished first"):
        remove_during_another_change()
    assert cohort_names(lab.study) == ["C", "OTHER"]
