"""The rows of the matrix as genes: their ids, and a name for each that is unique in the cohort."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import polars as pl

from ...design.gene_names import GeneNames
from ...errors import ComiError, listed
from ...study.snapshot import EXPRESSION
from ...study.tables import SCHEMAS
from .. import human_genes
from ..readers.gene_ids import entrez_ids_of, split_id
from ..readers.matrix import Expression
from ..readers.table import key
from .report import Report

_ENSEMBL = re.compile(r"(ENS[A-Z]*GR?\d+)(\.\d+)?(_PAR_Y)?", re.IGNORECASE)
# The summaries of HTSeq, STAR and featureCounts. Pipelines strip the underscores, and R adds an X.
_NOT_A_GENE = re.compile(
    r"(X?[_.]+|N[_.])?(no_?feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    r"|unmapped|multimapping)|assigned|unassigned_\w+|(grand )?totals?:?|sum",
    re.IGNORECASE,
)
# As spreadsheets shorten them, in the languages of Western Europe.
_MONTH = (
    r"(jan|f[eé][bv]r?|m[aä]r[sz]?|mr[zt]|apr|ma[yi]|jun|jul|aug|sept?|set|o[ck]t|out|ott|nov"
    r"|d[eéi][cz])\.?"
)
_DATE = re.compile(
    rf"\d\d?[-. /]+{_MONTH}([-. /]+\d+)?|{_MONTH}[- ]\d\d?|\d+[-/.]\d\d?[-/.]\d+( [\d:]+)?",
    re.IGNORECASE,
)
# A date in this century, as a spreadsheet's number of the day.
_DAY_NUMBER = re.compile(r"(3[6-9]|4\d)\d{3}")
_NO_SYMBOL = ("", "?", "-", "---")


@dataclass(slots=True)
class Gene:
    """One row of the matrix. `gene` is its unique name in the study, which `name_genes` sets.

    `n_expressed` is the number of samples that are not below the expressed level.
    """

    row: int
    gene_id: str
    symbol: str | None = None
    ensembl_id: str | None = None
    entrez_id: str | None = None
    chromosome: str | None = None
    gene_type: str | None = None
    mean: float = math.nan
    gene: str = ""
    other_symbols: list[str] = field(default_factory=list)
    aliases: Sequence[str] = ()
    n_expressed: int = 0

    @property
    def is_coding(self) -> bool:
        """Whether it codes for protein, or might: a gene of unknown type is not ruled out."""
        return self.gene_type is None or is_protein_coding(self.gene_type)

    @property
    def name(self) -> str:
        """The best name that is known so far. Until `name_genes`, a gene's probes share it."""
        return self.gene or self.symbol or self.gene_id


def gene_table(genes: list[Gene]) -> pl.DataFrame:
    """The stored table `genes`, without its column `is_expressed`."""
    wanted = (name for name in SCHEMAS["genes"].names if name != "is_expressed")
    columns: dict[str, Any] = {name: list(map(attrgetter(name), genes)) for name in wanted}
    # polars is slow to take many Python lists, and quick to split text.
    for name in ("other_symbols", "aliases"):
        joined = ["\0".join(names) or None for names in columns[name]]
        columns[name] = pl.Series(joined, dtype=pl.String).str.split("\0").fill_null([])
    return pl.DataFrame(columns).fill_nan(None)


def gene_names(genes: list[Gene]) -> GeneNames:
    """The gene look-up, for genes that are not stored yet."""
    table = gene_table(genes).with_columns(gene=pl.Series([gene.name for gene in genes])).to_arrow()
    return GeneNames(lambda *columns: table.select(columns), EXPRESSION)


@functools.cache
def is_protein_coding(gene_type: str) -> bool:
    """Whether a gene type means protein-coding, in the words of GENCODE, NCBI or HGNC."""
    return key(gene_type).startswith(("protein_coding", "gene_with_protein_product"))


def ensembl_id(text: str) -> str | None:
    """The Ensembl gene id in a cell, without its version, or None if the cell is not one."""
    match = _ENSEMBL.fullmatch(text)
    return match[1].upper() if match else None


def entrez_id(text: str) -> str | None:
    match = re.fullmatch(r"([1-9]\d*)(\.0)?", text)
    return match[1] if match else None


def one_symbol(text: str) -> str | None:
    """The symbol in a cell. None for a blank, a number, a description, or a list of several
    genes."""
    if ";" in text and len(symbols := set(text.split(";"))) == 1:
        (text,) = symbols  # Illumina names the gene once for each of its transcripts.
    return None if text in _NO_SYMBOL or re.search(r"///|[,; ]|^[\d.]+$", text) else text


def chromosome(text: str) -> str | None:
    """A chromosome as 1 to 22, X, Y or MT, from the likes of chr7 or 7p11.2. Of a list, the
    first."""
    name = re.sub(r"(?i)^chr|[;, ].*|(?<=[\dXY])[pq][\d.].*", "", text)
    return {"M": "MT", "mitochondria": "MT", "NA": None}.get(name, name or None)


# How the text of each column about genes is read.
READERS: dict[str, Callable[[str], str | None]] = {
    "symbol": one_symbol,
    "ensembl_id": ensembl_id,
    "entrez_id": entrez_id,
    "chromosome": chromosome,
    "gene_type": lambda text: text or None,
}


def find_genes(expression: Expression, report: Report) -> list[Gene]:
    """The rows of the matrix that are genes, with the ids and annotation that the file gives."""
    columns = dict(expression.gene_columns)
    if expression.has_proteins and "symbol" in columns:
        # A group of proteins goes by its leading one.
        columns["symbol"] = [names.partition(";")[0] for names in columns["symbol"]]
    genes = []
    for row in range(expression.matrix.height):
        cells = {role: cells[row] for role, cells in columns.items()}
        gene = _gene(row, cells)
        if row in expression.controls:
            report.exclude("row", gene.gene_id, expression.controls[row])
        elif _NOT_A_GENE.fullmatch(gene.gene_id):
            report.exclude("row", gene.gene_id, "a summary of the counts, not a gene")
        elif not gene.gene_id:
            report.exclude("row", f"row {row + 1}", "no gene id")
        else:
            genes.append(gene)
    if not genes:
        raise ComiError(f"{expression.name} has no row with a gene id.")
    _repair_dotted_names([gene for gene in genes if not gene.ensembl_id])
    if dates := _dates(genes):
        report.notes.append(
            f"A spreadsheet seems to have turned these symbols into dates: {listed(dates, 5)}. "
            "Each stays a row of its own; no symbol is guessed."
        )
    return genes


def _repair_dotted_names(genes: list[Gene]) -> None:
    """Undo R's `make.names` where the built-in table confirms it, as in HLA.A and TP53.7157."""
    suspects = [gene for gene in genes if re.search("[._]", gene.symbol or gene.gene_id)]
    names = [gene.symbol or gene.gene_id for gene in suspects]
    dashed = [name.replace(".", "-") for name in names]
    rows_as_given = human_genes.rows_of(names)
    rows_as_dashed = human_genes.rows_of(dashed)
    splits = [name.replace("_", "-").rpartition("-") for name in dashed]
    entrez_ids = entrez_ids_of([symbol for symbol, _, _ in splits])
    for i, gene in enumerate(suspects):
        if rows_as_given[i] is not None:
            continue
        symbol, _, suffix = splits[i]
        if rows_as_dashed[i] is not None:
            gene.symbol = dashed[i]
        elif entrez_ids[i] == suffix:
            gene.symbol = symbol
            gene.entrez_id = suffix


def _dates(genes: list[Gene]) -> list[str]:
    """The gene names that a spreadsheet has turned into dates.

    A gene that also has an id is not listed: its symbol is dropped, and is found from the id.
    """
    are_numbers = 2 * sum(gene.gene_id.isdigit() for gene in genes) > len(genes)
    dates = []
    for gene in genes:
        if gene.ensembl_id or gene.entrez_id:
            if gene.symbol and _DATE.fullmatch(gene.symbol):
                gene.symbol = None
        elif _DATE.fullmatch(name := gene.symbol or gene.gene_id) or (
            not are_numbers and _DAY_NUMBER.fullmatch(name)
        ):
            dates.append(name)
    return dates


def _gene(row: int, cells: dict[str, str]) -> Gene:
    name = cells["gene_id"] or cells.get("ensembl_id") or cells.get("entrez_id")
    gene = Gene(row, name or cells.get("symbol", ""))
    gene.ensembl_id = ensembl_id(gene.gene_id)
    # TCGA's legacy ids are SYMBOL|ENTREZ; other pipelines join an Ensembl id and a symbol.
    if not gene.ensembl_id and len(fields := split_id(gene.gene_id)) > 1:
        for text_field in fields:
            if ensembl_id(text_field):
                gene.ensembl_id = ensembl_id(text_field)
            elif text_field.isdigit():
                gene.entrez_id = entrez_id(text_field)
            else:
                gene.symbol = one_symbol(text_field)
    for role, text in cells.items():
        # Beside an id, R writes NA for what it could not find.
        if role in READERS and (text != "NA" or text == gene.gene_id):
            setattr(gene, role, READERS[role](text) or getattr(gene, role))
    return gene


def name_genes(genes: list[Gene], report: Report) -> list[Gene]:
    """Give each gene a unique name, and sort by it. The highest mean keeps a shared symbol."""
    id_counts = Counter(gene.gene_id for gene in genes)
    by_mean = sorted(genes, key=lambda g: (math.inf if math.isnan(g.mean) else -g.mean, g.gene_id))
    taken = set()
    clashing = []
    for gene in by_mean:
        gene.gene = gene.name
        if gene.gene in taken:
            clashing.append(gene)
        taken.add(gene.gene)
    for gene in clashing:
        has_unique_id = id_counts[gene.gene_id] == 1 and gene.gene_id != gene.gene
        suffix = gene.gene_id.removeprefix(f"{gene.gene}|") if has_unique_id else gene.row + 1
        while gene.gene in taken:
            gene.gene = f"{gene.gene}_{suffix}"
        taken.add(gene.gene)
    if clashing:
        report.notes.append(
            f"Rows that share their symbol with a row of higher mean ({len(clashing):,}) have "
            f"their id or row number appended, as in {clashing[0].gene!r}."
        )
    return sorted(genes, key=lambda gene: gene.gene)
