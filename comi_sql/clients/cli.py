"""The command line. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import ComiError

app = typer.Typer(
    help="Find cancer biomarkers with SQL: CoMI, bimodal genes and survival in DuckDB.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Study = Annotated[Path, typer.Argument(help="The study folder.", metavar="STUDY")]


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Cohorts = Annotated[list[str] | None, _option("NAME", "Repeatable.", "--cohort")]
Settings = Annotated[
    list[str] | None,
    _option("NAME=VALUE", "Such as adjust_for=age,sex or horizon=60. Repeatable.", "--set"),
]
Subset = Annotated[str | None, _option("QUERY", "SQL that gives the patients to use.", "--subset")]
Genes = Annotated[list[Path] | None, _option("PATH", "A probe map or HGNC table. Repeatable.")]
ProteinCoding = Annotated[bool, _flag("--protein-coding", "Keep only protein-coding genes.")]
KeepGenes = Annotated[Path | None, _option("PATH", "Keep only the genes of this list.")]
TumorStates = Annotated[
    list[str] | None,
    _option("STATES", "recurrent, metastatic: count them where there is no primary tumor."),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"comi-sql {version('comi-sql')}, on DuckDB {version('duckdb')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


@app.command()
def demo(study: Study = Path("demo-study")) -> None:
    """Simulate a study with planted truth, analyse it and print the findings."""
    from .demo import run_demo

    run_demo(study)


@app.command("import")
def import_(
    study: Study,
    cohort: Annotated[str, _option("NAME", "What to call the cohort.", "--cohort")],
    expression: Annotated[
        list[Path] | None, _option("PATH", "The expression data. Leave it out to add to a cohort.")
    ] = None,
    unit: Annotated[
        str | None,
        _option(
            "UNIT",
            "counts, rsem, fpkm, tpm, fpkm-uq, intensity, log2, ct, delta-ct or as-given.",
            "--unit",
        ),
    ] = None,
    logged: Annotated[
        bool | None,
        _flag("--logged/--not-logged", "Whether the file holds log2(x + 1) of the unit."),
    ] = None,
    log_base: Annotated[
        str | None, _option("BASE", "e or 10, for logarithms other than log2.")
    ] = None,
    clinical: Annotated[list[Path] | None, _option("PATH", "A clinical table. Repeatable.")] = None,
    samples: Annotated[
        list[Path] | None, _option("PATH", "A table of sample, and optionally patient and state.")
    ] = None,
    mutations: Annotated[
        list[Path] | None, _option("PATH", "A MAF file, or a folder of them.")
    ] = None,
    keep_calls: Annotated[
        list[str] | None,
        _option("WORD", "Count the calls of this status or FILTER, such as germline. Repeatable."),
    ] = None,
    assay: Annotated[
        str | None, _option("NAME", "A further assay, such as copy_number or protein.", "--assay")
    ] = None,
    values: Annotated[list[Path] | None, _option("PATH", "The further assay's matrix.")] = None,
    genes: Genes = None,
    protein_coding: ProteinCoding = False,
    keep_genes: KeepGenes = None,
    reference_genes: Annotated[
        Path | None, _option("PATH", "A list of the genes to scale a panel's samples by.")
    ] = None,
    tx2gene: Annotated[
        Path | None, _option("PATH", "Transcripts and their genes, for Salmon or kallisto.")
    ] = None,
    sheet: Annotated[
        list[str] | None, _option("NAME", "A workbook's sheet. Repeatable; or give FILE#NAME.")
    ] = None,
    samples_in_rows: Annotated[bool, _flag("--samples-in-rows", "Genes are the columns.")] = False,
    value_column: Annotated[
        str | None, _option("COLUMN", "The measure to read, where a file has several.")
    ] = None,
    sample_column: Annotated[str | None, _option("COLUMN", "The column of sample ids.")] = None,
    patient_column: Annotated[str | None, _option("COLUMN", "The column of patient ids.")] = None,
    state_column: Annotated[str | None, _option("COLUMN", "The column of sample states.")] = None,
    state: Annotated[
        list[str] | None,
        _option("WORD=STATE", "Read a word as tumor, normal, recurrent, metastatic or exclude."),
    ] = None,
    tumor_states: TumorStates = None,
    all_tumors: Annotated[bool, _flag("--all-tumors", "Every sample is a tumor.")] = False,
    experiment: Annotated[
        bool, _flag("--experiment", "The samples are neither tumors nor normals.")
    ] = False,
    time: Annotated[str | None, _option("COLUMN", "The column of follow-up times.")] = None,
    event: Annotated[str | None, _option("COLUMN", "The column of event statuses.")] = None,
    time_unit: Annotated[str | None, _option("UNIT", "days, weeks, months or years.")] = None,
    start: Annotated[str | None, _option("COLUMN", "The dates on which follow-up starts.")] = None,
    end: Annotated[
        list[str] | None, _option("COLUMN", "The dates of the event or last contact. Repeatable.")
    ] = None,
    date_order: Annotated[str | None, _option("ORDER", "dmy or mdy, for 01/02/2020.")] = None,
    event_value: Annotated[
        list[str] | None, _option("VALUE", "A status that means the event. Repeatable.")
    ] = None,
    endpoint: Annotated[
        str, _option("NAME", "What --time and --event measure; OS if not given.")
    ] = "OS",
    disease: Annotated[
        str | None, _option("NAME", "Such as breast or GBM. Only cohorts of one are pooled.")
    ] = None,
    rename: Annotated[
        list[str] | None, _option("OLD=NEW", "Rename a sample or clinical column. Repeatable.")
    ] = None,
    bulk: Annotated[bool, _flag("--bulk", "The samples are not single cells.")] = False,
    replace: Annotated[bool, _flag("--replace", "Overwrite what the cohort has.")] = False,
) -> None:
    """Import a cohort, or add columns, mutations or another assay to one."""
    from ..importing.cohort.importer import import_cohort

    report = import_cohort(
        study,
        cohort,
        expression,
        clinical=clinical or (),
        samples=samples,
        genes=genes or (),
        keep_genes=keep_genes,
        reference_genes=reference_genes,
        tx2gene=tx2gene,
        assay=assay,
        values=values,
        mutations=mutations,
        sheet=sheet or (),
        replace=replace,
        protein_coding=protein_coding,
        samples_in_rows=samples_in_rows,
        value_column=value_column,
        unit=unit,
        logged=logged,
        log_base=log_base,
        sample_column=sample_column,
        patient_column=patient_column,
        state_column=state_column,
        states=_parse_pairs(state, "--state takes WORD=STATE, as in 'biopsy=tumor'"),
        tumor_states=tumor_states or (),
        all_tumors=all_tumors,
        experiment=experiment,
        time=time,
        event=event,
        time_unit=time_unit,
        start=start,
        end=end or (),
        date_order=date_order,
        event_value=event_value or (),
        endpoint=endpoint,
        disease=disease,
        rename=_parse_pairs(rename, "--rename takes OLD=NEW, as in 'er_status=ER'"),
        bulk=bulk,
        keep_calls=keep_calls or (),
    )
    print(report)


def _parse_pairs(texts: list[str] | None, usage: str) -> dict[str, str]:
    """Read options of the form A=B. `usage` starts the message for one that has no equals sign."""
    if wrong := [text for text in texts or () if "=" not in text]:
        raise ComiError(f"{usage}, not {wrong[0]!r}.")
    return dict(text.rsplit("=", 1) for text in texts or ())


@app.command()
def fetch(
    study: Study,
    projects: Annotated[list[str], typer.Argument(help="Such as TCGA-LIHC.", metavar="PROJECT...")],
    source: Annotated[
        str | None,
        _option("NAME", "gdc (FPKM, the default), gdc-counts or legacy (RSEM).", "--source"),
    ] = None,
    mirror: Annotated[str | None, _option("URL", "Download from here, not from Xena.")] = None,
    cache: Annotated[Path | None, _option("FOLDER", "Where to keep the downloads.")] = None,
    genes: Genes = None,
    protein_coding: ProteinCoding = False,
    keep_genes: KeepGenes = None,
    tumor_states: TumorStates = None,
    assay: Annotated[
        list[str] | None,
        _option("NAME", "Also mutation, copy_number or protein. Repeatable.", "--assay"),
    ] = None,
    replace: Annotated[bool, _flag("--replace", "Import cohorts that are there again.")] = False,
) -> None:
    """Download TCGA cohorts from UCSC Xena and import them."""
    from ..importing.fetch import fetch

    for report in fetch(
        study,
        projects,
        source=source,
        mirror=mirror,
        cache=cache,
        assays=assay or (),
        genes=genes or (),
        protein_coding=protein_coding,
        keep_genes=keep_genes,
        tumor_states=tumor_states or (),
        replace=replace,
    ):
        print(report, flush=True)


@app.command()
def annotate(
    study: Study,
    gene_sets: Annotated[Path, _option("PATH", "GMT, a list, a table or the Protein Atlas.")],
    hierarchy: Annotated[
        list[Path] | None, _option("PATH", "Reactome's two files, or a table of systems.")
    ] = None,
    collection: Annotated[str | None, _option("NAME", "Its name; else the file's.")] = None,
    replace: Annotated[bool, _flag("--replace", "Overwrite a collection of that name.")] = False,
) -> None:
    """Add a collection of gene sets to a study."""
    from ..importing.gene_sets import annotate

    print(
        annotate(
            study, gene_sets, hierarchy=hierarchy or (), collection=collection, replace=replace
        )
    )


@app.command()
def remove(
    study: Study,
    name: Annotated[str, typer.Argument(metavar="COHORT")],
    collection: Annotated[bool, _flag("--collection", "It names gene sets, not a cohort.")] = False,
    assay: Annotated[
        str | None, _option("NAME", "Only this assay of the cohort.", "--assay")
    ] = None,
) -> None:
    """Delete a cohort, one of its assays, or a collection of gene sets from a study."""
    from ..importing.cohort.assay_updates import remove_assay
    from ..importing.gene_sets import remove_collection
    from ..importing.studies import remove_cohort

    if assay is not None and collection:
        raise ComiError("Give --assay or --collection, but not both.")
    if assay is not None:
        remove_assay(study, name, assay)
        print(f"Removed assay {assay} of cohort {name}.")
    elif collection:
        remove_collection(study, name)
        print(f"Removed collection {name}.")
    else:
        remove_cohort(study, name)
        print(f"Removed cohort {name}.")


@app.command()
def score(
    study: Study,
    collection: Annotated[
        str, _option("NAME", "Gene sets of the study, or mcp_counter.", "--collection")
    ],
    assay: Annotated[
        str | None, _option("NAME", "The new assay; else as the sets.", "--assay")
    ] = None,
    method: Annotated[str | None, _option("NAME", "ssgsea, mean_z or mean.", "--method")] = None,
) -> None:
    """Store gene sets' scores as an assay of each cohort."""
    from ..scores import score

    print(score(study, collection, assay=assay, method=method))


@app.command()
def sql(
    study: Study,
    query: Annotated[str, typer.Argument(help="SQL. Try: FROM comi_help", metavar="QUERY")],
    form: Annotated[
        str | None,
        _option(
            "FORMAT",
            "table, csv, tsv, json, parquet or xlsx; else by --output's ending.",
            "--format",
        ),
    ] = None,
    output: Annotated[Path | None, _option("FILE", "Write the result here.")] = None,
) -> None:
    """Run a query on a study."""
    from ..engine.connection import connect
    from .output import write_result

    write_result(connect(study), query, form, output)


@app.command()
def run(
    study: Study,
    out: Annotated[Path, _option("FOLDER", "Where to write the results.", "--out")],
    top: Annotated[int, _option("N", "Genes with curves, per analysis; 10 if not given.")] = 10,
    cohort: Cohorts = None,
    settings: Settings = None,
    subset: Subset = None,
) -> None:
    """Compute every standard analysis: Parquet files, results.duckdb and report.html."""
    from .results.run import run

    folder = run(study, out, top=top, cohorts=cohort, **_analysis_settings(settings, subset))
    print(f"The results are in {folder}. Open report.html in a browser.")


@app.command()
def gene(
    study: Study,
    name: Annotated[str, typer.Argument(help="A symbol, an alias or an id.", metavar="GENE")],
    out: Annotated[Path, _option("FOLDER", "Where to write the page and its files.", "--out")],
    cohort: Cohorts = None,
    settings: Settings = None,
    subset: Subset = None,
) -> None:
    """Write one gene's page, with its figures, tables and methods."""
    from .results.gene import gene_report

    page = gene_report(study, name, out, cohorts=cohort, **_analysis_settings(settings, subset))
    print(f"Open {page} in a browser. Its figures, tables and methods are beside it.")


def _analysis_settings(settings: list[str] | None, subset: str | None) -> dict[str, Any]:
    """The values of --set and --subset, as the keyword arguments that the Python API takes."""
    from ..figures.pages.user_settings import check_names
    from ..figures.settings import parse_options, split_pair

    values = parse_options(map(split_pair, settings or ()))
    check_names(values)
    if subset is not None:
        values["subset"] = subset
    return values


@app.command()
def explore(
    study: Study,
    port: Annotated[int, _option("N", "The port; 8433 if not given.", "--port")] = 8433,
    host: Annotated[
        str,
        _option(
            "ADDRESS", "Listen here, not on 127.0.0.1. Needs TLS and COMI_SQL_PASSWORD.", "--host"
        ),
    ] = "127.0.0.1",
    tls_cert: Annotated[Path | None, _option("FILE", "A PEM certificate, for HTTPS.")] = None,
    tls_key: Annotated[Path | None, _option("FILE", "Its private key.")] = None,
    memory_limit: Annotated[
        str | None, _option("SIZE", "For all queries, such as 4GB; half the memory if not given.")
    ] = None,
) -> None:
    """Explore a study in a browser: type a gene, or fill in an analysis's form."""
    from .explore import explore

    explore(study, host, port, (tls_cert, tls_key), memory_limit)


@app.command()
def plot(
    study: Study,
    kind: Annotated[str, typer.Argument(help="One of the kinds above.", metavar="KIND")],
    output: Annotated[Path, _option("FILE", "A .png, .svg or .pdf file.", "--output", "-o")],
    cohort: Cohorts = None,
    gene: Annotated[
        list[str] | None, _option("NAME", "Or another variable. Repeatable.", "--gene")
    ] = None,
    gene_set: Annotated[list[str] | None, _option("NAME", "Repeatable.", "--gene-set")] = None,
    settings: Settings = None,
    subset: Subset = None,
    dpi: Annotated[int, _option("N", "Dots per inch; 300 if not given.", "--dpi")] = 300,
) -> None:
    """Draw a figure as PNG, SVG or PDF.

    \b
    The kinds, by what they need:
      --cohort, --gene      density, bands, kaplan-meier, forest-model, box,
                            roc, gene-heatmap, scatter (with two genes),
                            alterations, time-roc
      --cohort              volcano, pca, fold-change, heatmap, forest,
                            cluster-survival, subsystems, density-grid,
                            kaplan-meier-grid, oncoprint, set-dots,
                            replication, risk-groups, lasso-path
      --cohort, --gene-set  precision, odds, odds-cohorts, gsea
      --gene                forest-cohorts
      nothing               recurrence, bimodal-counts

    KIND may also be an analysis that has a figure, such as cox-scan.
    """
    from ..figures.plots.command import write_plot

    write_plot(
        study,
        kind,
        output,
        cohorts=cohort or [],
        genes=gene or [],
        gene_sets=gene_set or [],
        settings=settings or [],
        subset=subset,
        dpi=dpi,
    )
    print(f"Wrote {output}.")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def shell(
    context: typer.Context,
    study: Study,
    print_setup: Annotated[
        bool, _flag("--print-setup", "Only print the SQL that loads the study in your own shell.")
    ] = False,
) -> None:
    """Open a study in the DuckDB shell. What follows STUDY, such as -c or -csv, goes to it."""
    from .shell.launch import run_shell, setup_statements

    if print_setup:
        print(*setup_statements(study), sep="\n")
    else:
        run_shell(study, context.args)


@app.command()
def serve(
    study: Study,
    port: Annotated[int, _option("N", "The port; 5433 if not given.", "--port")] = 5433,
    host: Annotated[
        str, _option("ADDRESS", "Listen here, not on 127.0.0.1. Needs TLS.", "--host")
    ] = "127.0.0.1",
    tls_cert: Annotated[Path | None, _option("FILE", "The PEM certificate for TLS.")] = None,
    tls_key: Annotated[Path | None, _option("FILE", "Its private key.")] = None,
    time_limit: Annotated[float, _option("SECONDS", "For one query; 300 if not given.")] = 300,
    max_connections: Annotated[int, _option("N", "Clients at once; 50 if not given.")] = 50,
    cache_mb: Annotated[int, _option("MB", "Room for computed analyses; 512 if not given.")] = 512,
    memory_limit: Annotated[
        str | None, _option("SIZE", "For all queries, such as 4GB; half the memory if not given.")
    ] = None,
) -> None:
    """Serve a study, read-only, to PostgreSQL clients: user comi, password COMI_SQL_PASSWORD."""
    from .serve.options import Options
    from .serve.server import serve

    options = Options(
        host=host,
        port=port,
        certificate=tls_cert,
        key=tls_key,
        time_limit=time_limit,
        max_connections=max_connections,
        cache_mb=cache_mb,
        memory_limit=memory_limit,
    )
    serve(study, options)


def main() -> None:
    """Run a command. An error that the user can mend is one line, with no traceback."""
    # A quarter of a short command's time would go to searching its imports for cycles.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="comi-sql")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ComiError, OSError) as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        import duckdb

        from ..engine.messages import is_interruption, plain_message

        # DuckDB gives Ctrl-C back as an error, whose text depends on where it landed.
        if isinstance(error.__cause__, KeyboardInterrupt) or is_interruption(error):
            sys.exit(130)
        if not isinstance(error, duckdb.Error):
            raise
        sys.exit(f"Error: {plain_message(error)}")
