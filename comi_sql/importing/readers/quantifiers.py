"""A folder of Salmon, kallisto or RSEM output. Transcripts are summed to their genes."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ...errors import ComiError, listed
from . import lengths
from .matrix import Expression, Matrix, Request, check_size
from .per_sample import plain, read_file, read_files, sample_names
from .source import name_of
from .table import key
from .text import open_bytes, unpacking
from .transcripts import Gene, genes_of, read_transcripts


class Output(NamedTuple):
    """One kind of file that a quantifier writes.

    `ending` is a pattern for the files' names. `columns` are by unit, in order of preference.
    """

    program: str
    ending: str
    columns: dict[str, str]
    has_genes: bool = False


_SALMON = {"counts": "NumReads", "tpm": "TPM"}
_KALLISTO = Output("kallisto", r"abundance\.tsv", {"counts": "est_counts", "tpm": "tpm"})
_RSEM = {"counts": "expected_count", "tpm": "TPM", "fpkm": "FPKM"}
# In order of preference, where a program wrote both.
_OUTPUTS = (
    Output("Salmon", r"(quant\.)?genes\.sf", _SALMON, has_genes=True),
    Output("Salmon", r"(quant)?(?<!genes)\.sf", _SALMON),
    _KALLISTO,
    Output("RSEM", r"genes\.results", _RSEM, has_genes=True),
    Output("RSEM", r"isoforms\.results", _RSEM),
)
_LENGTHS = ("EffectiveLength", "eff_length", "effective_length")
_TABLE_NAMES = r"(?i)tx2gene|t2g|transcripts?_to_genes?"


def recognises(paths: list[Path]) -> bool:
    return bool(_offered(paths))


def _offered(paths: list[Path]) -> list[tuple[Output, list[Path]]]:
    """Each kind of output that is there, with its files. Renamed kallisto files show by their
    header."""
    if offered := [(output, files) for output in _OUTPUTS if (files := _files(output, paths))]:
        return offered
    tables = [path for path in paths if re.search(r"\.(tsv|txt)$", plain(path.name))]
    renamed = list(filter(_is_kallistos, tables))
    return [(_KALLISTO._replace(ending=r"\.(tsv|txt)"), renamed)] if renamed else []


def _is_kallistos(path: Path) -> bool:
    with open_bytes(path) as (stream, _), unpacking(path.name):
        return stream.read(100).startswith(b"target_id\tlength\teff_length\test_counts")


def read(folder: Path, paths: list[Path], request: Request) -> Expression:
    output, files = _choose_files(folder, paths, request)
    unit, column = _choose_column(output, request)
    check_size(folder.name, samples=len(files))
    samples = sample_names(folder, files, f"{output.ending}$")
    if twice := [name for name, count in Counter(samples).items() if count > 1]:
        raise ComiError(f"{folder} has several files for the sample {listed(twice)}. Keep one.")
    first = read_file(files[0], column)
    genes, source = _genes(first, output, paths, request)

    column_of_gene = {
        gene: number for number, gene in enumerate(dict.fromkeys(filter(None, genes)))
    }
    # Transcripts without a gene are summed in one more column, which is not kept.
    groups = np.array([column_of_gene[gene] if gene else len(column_of_gene) for gene in genes])
    length = next((name for name in _LENGTHS if name in first.columns), None)
    is_corrected = unit == "counts" and length is not None and not request.value_column
    by_sample, gene_lengths = (Matrix(len(column_of_gene), request.scratch) for _ in range(2))
    totals = np.zeros(len(column_of_gene) + 1)
    reads = []
    for table in read_files(files, column, first["id"]):
        values = table["value"].to_numpy()
        sums = np.bincount(groups, values, len(totals)).astype(np.float64)
        totals += sums
        reads.append(sums[:-1].sum())
        if is_corrected:
            rates = lengths.rates(values, _lengths(table, length or "", folder))
            counts = sums
            sums = np.bincount(groups, rates, len(totals)).astype(np.float64)
            gene_lengths.append(lengths.rates(counts, sums)[np.newaxis, :-1])
        by_sample.append(sums[np.newaxis, :-1])
    if is_corrected:
        by_sample = lengths.length_scaled(by_sample, gene_lengths, np.array(reads))
    lost = first["id"].filter(groups == len(column_of_gene))
    share = totals[-1] / max(totals.sum(), 1e-9)
    if share > 0.5 or not column_of_gene:
        raise ComiError(
            f"{source} lacks the transcripts that have {share:.0%} of the {unit}, such as "
            f"{listed(lost, 2)}. Give --tx2gene the table of the annotation that {output.program} "
            "was run with."
        )

    columns = {
        "gene_id": [gene.id for gene in column_of_gene],
        "symbol": [gene.symbol for gene in column_of_gene],
    }
    expression = Expression(folder.name, by_sample.transposed(), samples, columns, unit)
    summed = "" if output.has_genes else f", summed to genes by {source}"
    expression.notes.append(f"{output.program}'s {column} was read{summed}.")
    if is_corrected:
        expression.notes.append(lengths.NOTE)
    if len(lost):
        expression.left_out += [("transcript", name, f"not in {source}") for name in lost]
        expression.notes.append(f"The transcripts without a gene have {share:.1%} of the {unit}.")
    return expression


def _files(output: Output, paths: list[Path]) -> list[Path]:
    """The files of one kind of output. TCGA's RSEM files are left to the GDC's reader."""
    others = (path for path in paths if not path.name.startswith("unc.edu."))
    return [path for path in others if re.search(f"{output.ending}$", plain(path.name))]


def _lengths(table: pl.DataFrame, column: str, folder: Path) -> lengths.Floats:
    name = next((each for each in table.columns if key(each) == key(column)), None)
    values = table[name].cast(pl.Float64, strict=False) if name else None
    if values is None or not values.is_finite().fill_null(False).all():
        raise ComiError(f"A file in {folder} lacks numbers under {column!r}, which the first has.")
    return values.to_numpy()


def _choose_files(folder: Path, paths: list[Path], request: Request) -> tuple[Output, list[Path]]:
    """The kind of output that most samples have, and its files. --tx2gene asks for transcripts."""
    offered = _offered(paths)
    if len(programs := sorted({output.program for output, _ in offered})) > 1:
        raise ComiError(f"{folder} has the output of {listed(programs)}. Give one's folder.")
    if request.tx2gene is not None:
        offered = [pair for pair in offered if not pair[0].has_genes]
    if not offered:
        raise ComiError(f"The files in {folder} have genes already. Leave out --tx2gene.")
    return max(offered, key=lambda pair: len(pair[1]))


def _choose_column(output: Output, request: Request) -> tuple[str, str]:
    for unit, column in output.columns.items():
        if request.unit in (None, unit) and request.value_column in (None, column):
            return unit, column
    raise ComiError(f"{output.program}'s files offer --unit {listed(output.columns)}.")


def _genes(
    first: pl.DataFrame, output: Output, paths: list[Path], request: Request
) -> tuple[list[Gene | None], str]:
    """The gene of each row of a file, and a phrase that says where the genes came from."""
    names = first["id"].to_list()
    if output.has_genes:
        return [Gene(name, "") for name in names], "the files"
    table = request.tx2gene
    if table is None:
        if "gene_id" in first.columns:
            return [name and Gene(name, "") for name in first["gene_id"]], "the files' gene_id"
        # GENCODE's transcripts are named transcript|gene|...|...|...|symbol|length|type.
        fields = [name.split("|") for name in names]
        if any(named_genes := [Gene(f[1], f[5]) if len(f) > 6 else None for f in fields]):
            return named_genes, "the transcripts' names"
        tables = [path for path in paths if re.search(_TABLE_NAMES, path.name)]
        if len(tables) != 1:
            raise ComiError(
                f"{output.program} counts transcripts, such as {names[0]!r}. Give --tx2gene a "
                "table of each transcript and its gene."
            )
        (table,) = tables
    return genes_of(names, read_transcripts(table, names)), name_of(table)
