"""`comi-sql demo`: a simulated study, its findings, and what to try next."""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from ..engine.connection import connect
from ..errors import ComiError, listed
from ..importing.cohort.importer import import_cohort
from ..importing.gene_sets import annotate
from ..report import write_report
from ..scores import score
from ..simulate import MEANINGS, simulate_cohort, write_gene_sets
from ..study.folder import cohort_names
from .output import as_table

# Each cohort's number of tumors, number of normals and random seed.
COHORTS = {"DEMO_A": (300, 40, 3), "DEMO_B": (200, 20, 4)}

_NOTICE = (
    "This study is SIMULATED: none of its genes or patients is real. A gene's name says what was "
    f"planted in it: {'; '.join(f'{kind}, {meaning}' for kind, meaning in MEANINGS.items())}."
)
_FINDINGS = {
    "Genes that tell tumors from normals (CoMI)": """
        SELECT rank, gene, comi, direction, log2_fc FROM comi_scores('DEMO_A')
        ORDER BY rank LIMIT 5""",
    "Prognostic genes at a false discovery rate of 5%, by what was planted": """
        SELECT cohort, rtrim(gene, '0123456789') AS planted, count(*) AS genes
        FROM survival_scan WHERE q_value < 0.05 GROUP BY ALL ORDER BY ALL""",
    "Mutations, by whether their carriers differ in survival": """
        SELECT gene, n_high AS mutants, worse, p_value, q_value
        FROM survival_scan('DEMO_A', assay := 'mutation') ORDER BY p_value, gene LIMIT 3""",
    "Pathways that are more active in tumors (Growth was planted)": """
        SELECT gene AS pathway, log2_fc AS difference, q_value
        FROM differential_expression('DEMO_A', assay := 'pathways')
        ORDER BY moderated_t DESC LIMIT 3""",
    "Bimodal genes, by whether their modes differ in survival": """
        SELECT gene, use_log, mode_sizes, median_months, p_value, q_value
        FROM bimodal_survival('DEMO_A') ORDER BY p_value, gene LIMIT 5""",
    "Bimodal genes whose own copy number or mutation makes their modes": """
        SELECT DISTINCT gene, driven_by FROM bimodal_genes('DEMO_A')
        WHERE driven_by IS NOT NULL ORDER BY gene""",
}
# On a new computer, most of the time goes to compiling kernels. A second process compiles the
# slowest into their cache while this one builds the study.
_COMPILE = """import comi_sql
con = comi_sql.connect()
con.sql("SELECT gmm_stratify([1, 2])").fetchall()
con.sql("SELECT logrank([1], [1], [1])").fetchall()
con.sql("SELECT cox_fit(1, 1, 1)").fetchall()
con.sql("SELECT detect_peaks([1, 2])").fetchall()"""
_QUERIES_TO_TRY = (
    "SELECT name, kind, example FROM comi_help",
    "FROM kaplan_meier('DEMO_A', 'SWITCH1', split := 'mode')",
    "FROM comi_scores('DEMO_B', group_by := 'sex', control := 'Female', target := 'Male') "
    "ORDER BY rank LIMIT 10",
)


def build_demo(study: Path, genes: int = 20_000) -> None:
    """Simulate the cohorts and their gene sets, and import them into a study."""
    if others := sorted(set(cohort_names(study)) - COHORTS.keys()):
        raise ComiError(f"{study} holds your own {listed(others)}. Give the demo another folder.")
    for name, (tumors, normals, seed) in COHORTS.items():
        cohort = simulate_cohort(tumors, normals, seed, genes)
        import_cohort(
            study,
            name,
            cohort.expression,
            samples=cohort.samples,
            clinical=cohort.clinical,
            mutations=cohort.mutations,
            unit="counts",
            disease="simulated cancer",
            replace=True,
        )
        import_cohort(study, name, assay="copy_number", values=cohort.copy_number, replace=True)
    with tempfile.TemporaryDirectory() as folder:
        gene_sets, systems = write_gene_sets(Path(folder), genes)
        annotate(study, gene_sets, hierarchy=[systems], replace=True)
    score(study, "simulated", assay="pathways")


def run_demo(study: Path) -> None:
    command = [sys.executable, "-c", _COMPILE]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as compiler:
        try:
            build_demo(study)
            _print_findings(study)
        finally:
            compiler.kill()


def _print_findings(study: Path) -> None:
    con = connect(study)
    con.execute("SET enable_progress_bar = false")
    print(f"The study in {study} is SIMULATED: none of its genes or patients is real.\n")
    print(as_table(con.sql("SELECT cohort, genes, tumors, normals FROM cohorts ORDER BY cohort")))
    print("A gene's name says what was planted in it:")
    for kind, meaning in MEANINGS.items():
        print(f"  {kind:<8} {meaning}")
    print()
    for title, query in _FINDINGS.items():
        print(title, as_table(con.sql(query)), sep="\n\n")
    report = study / "report.html"
    write_report(con, report, notice=_NOTICE)
    print(f"The report, with figures, is in {report}. Open it in a browser.\n")
    print("To look up any gene in a browser:")
    print(f"  uv run comi-sql explore {shlex.quote(str(study))}\n")
    print("Try next:")
    for query in _QUERIES_TO_TRY:
        print(f'  uv run comi-sql sql {shlex.quote(str(study))} "{query}"')
    figure = "kaplan-meier --cohort DEMO_A --gene SWITCH1 --set split=mode -o switch1.pdf"
    print(f"  uv run comi-sql plot {shlex.quote(str(study))} {figure}")
    print("  uv run comi-sql import --help")
