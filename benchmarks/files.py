"""Large files against their limits, and Ctrl-C.

    python benchmarks/files.py limits [EARLIER_PYTHON]   MSigDB's size, and the limits under 4 GB
    python benchmarks/files.py interrupts STUDY QUERY TRIES SECONDS [cold]

The second presses Ctrl-C at random moments in a query's first SECONDS. With `cold`, each try has
to compile its kernels.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import comi_sql
from comi_sql.importing import human_genes
from comi_sql.importing.readers.gene_sets import MAX_MEMBERS, MAX_SETS
from comi_sql.importing.readers.maf import MAX_MUTATIONS

# Linux counts a parent's memory in its child's peak, so a small process stands between them.
_MEASURE = """
import resource, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_DATA, (int(float(sys.argv[1]) * 1e9),) * 2)
start = time.perf_counter()
done = subprocess.run(sys.argv[2:], capture_output=True, text=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
fault = done.stderr[-100:].strip() if done.returncode else ""
print(f"{time.perf_counter() - start:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU,",
      f"{used.ru_maxrss * 1024 / 1e9:.2f} GB", fault)
"""
# After the interrupt, the same connection must still answer.
_INTERRUPTED = """
import sys, time, comi_sql
con = comi_sql.connect(sys.argv[1])
con.execute("SET enable_progress_bar = false")
try:
    print(flush=True)
    con.execute(sys.argv[2]).fetchall()
    print("finished", flush=True)
    time.sleep(600)
except KeyboardInterrupt:
    con.execute("SELECT count(*) FROM genes").fetchall()
    print("stopped", flush=True)
"""
GENES = human_genes.table().filter(gene_type="protein_coding")["symbol"].unique().sort()
SAMPLES = pl.Series([f"S{number}" for number in range(2000)])


def measure(title, *words, python=sys.executable, cap=4):
    print(f"{title}: ", end="", flush=True)
    command = [python, "-m", "comi_sql", *map(str, words)]
    subprocess.run([sys.executable, "-c", _MEASURE, str(cap), *command], check=True)


def write_sets(path, sets, size):
    rng, genes = np.random.default_rng(0), GENES.to_numpy()
    with path.open("w") as file:
        for number in range(sets):
            members = "\t".join(genes[rng.choice(len(genes), size, replace=False)])
            file.write(
                f"A_PATHWAY_WITH_A_LONG_NAME_{number}\thttps://sets.example/{number}\t{members}\n"
            )
    return path


def write_mutations(path, count):
    rng = np.random.default_rng(0)
    starts = pl.Series(rng.integers(10**8, size=count))
    columns = {
        "Hugo_Symbol": GENES.gather(rng.integers(len(GENES), size=count)),
        "Tumor_Sample_Barcode": SAMPLES.gather(rng.integers(len(SAMPLES), size=count)),
        "Variant_Classification": "Missense_Mutation",
        "Start_Position": starts,
        "HGVSp_Short": "p.R" + (starts % 2000).cast(pl.String) + "H",
        "FILTER": "PASS",
    }
    pl.DataFrame(columns).write_csv(path, separator="\t")
    return path


def limits(earlier=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        values = np.random.default_rng(0).uniform(10, 1000, (len(GENES), 20))
        matrix = pl.DataFrame(values, SAMPLES[:20].to_list()).insert_column(0, GENES)
        matrix.write_csv(folder / "matrix.csv")
        sets = write_sets(folder / "sets.gmt", 30_000, 130)
        for place, python in enumerate([sys.executable, *filter(None, [earlier])] * 2):
            study, side = folder / str(place), "this" if python == sys.executable else "earlier"
            words = "import", study, "--cohort", "C", "--expression", folder / "matrix.csv"
            subprocess.run(
                [python, "-m", "comi_sql", *words, "--unit", "rsem"], capture_output=True
            )
            measure(
                f"30,000 sets, {side}", "annotate", study, "--gene-sets", sets, python=python, cap=8
            )

        study, size = folder / "0", MAX_MEMBERS // MAX_SETS
        for title, count in (("at", MAX_SETS), ("past", MAX_SETS + 1)):
            write_sets(sets, count, size)
            measure(f"Sets {title} the limits", "annotate", study, "--gene-sets", sets, "--replace")
        measure("Their members", "sql", study, "SELECT count(gene) FROM gene_set_members")

        wide = pl.DataFrame(np.full((1, len(SAMPLES)), 50), SAMPLES.to_list())
        study = folder / "mutations"
        comi_sql.import_cohort(study, "C", wide.insert_column(0, GENES[:1]), unit="rsem")
        for title, count in (("at", MAX_MUTATIONS), ("past", MAX_MUTATIONS + 1)):
            calls = write_mutations(folder / "calls.maf", count)
            words = "import", study, "--cohort", "C", "--mutations", calls, "--replace"
            measure(f"Mutations {title} the limit", *words)


def interrupts(study, query, tries, seconds, cold=None):
    rng, outcomes, waits = random.Random(0), Counter(), [0.0]
    for _ in range(int(tries)):
        with tempfile.TemporaryDirectory() as cache:
            child = subprocess.Popen(
                [sys.executable, "-c", _INTERRUPTED, study, query],
                env=os.environ | ({"NUMBA_CACHE_DIR": cache} if cold else {}),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            child.stdout.readline()
            time.sleep(rng.uniform(0.01, float(seconds)))
            child.send_signal(signal.SIGINT)
            pressed, answer = time.perf_counter(), child.stdout.readline().strip()
            waits.append(time.perf_counter() - pressed)
            errors = child.communicate()[1]
            fault = errors.strip().splitlines()[-1:] if child.returncode else ""
            outcomes[f"{answer}, exit {child.returncode} {fault}"] += 1
    print(dict(outcomes), f"median wait {np.median(waits):.2f} s, longest {max(waits):.2f} s")


if __name__ == "__main__":
    {"limits": limits, "interrupts": interrupts}[sys.argv[1]](*sys.argv[2:])
