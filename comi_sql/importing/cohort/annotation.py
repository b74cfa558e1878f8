"""Annotating genes with symbols, chromosomes and types, from --genes and the built-in table."""

import re
from collections.abc import Iterable
from typing import TypeVar

import polars as pl

from ...errors import ComiError
from .. import human_genes
from .genes import READERS, Gene, ensembl_id
from .report import Report

Annotation = dict[str, list[str]]
Value = TypeVar("Value")

# A few of another species' symbols are spelled as human ones.
_MIN_HUMAN_SHARE = 0.25


def annotate(genes: list[Gene], tables: list[Annotation], report: Report) -> None:
    """Fill in the genes' unknown fields from annotation tables, matching by id and then by symbol.

    A table with previous symbols, as HGNC's has, also brings the symbols up to date.
    """
    if not tables:
        return
    maps = [_entries(table) for table in tables if "previous" not in table]
    matched: set[int] = set()
    for entries in maps:
        by_id = _unique((entry.gene_id, entry) for entry in entries)
        by_ensembl = _unique((e.ensembl_id, e) for e in entries if not _is_y_copy(e))
        for gene in genes:
            if entry := by_id.get(gene.gene_id) or by_ensembl.get(gene.ensembl_id):
                _fill(gene, entry)
                matched.add(gene.row)

    renamed = 0
    for table in tables:
        if "previous" in table:
            renamed += _bring_up_to_date(genes, _entries(table), matched)

    for entries in maps:
        for attribute in ("chromosome", "gene_type"):
            known = _unique((e.symbol, getattr(e, attribute)) for e in entries if not _is_y_copy(e))
            for gene in genes:
                name = gene.symbol or gene.gene_id
                value = next(filter(None, map(known.get, (name, *gene.other_symbols))), None)
                if value and getattr(gene, attribute) is None:
                    gene.symbol = name
                    setattr(gene, attribute, value)
                    matched.add(gene.row)

    if not matched:
        raise ComiError(
            f"--genes matches no gene: the expression has {genes[0].gene_id!r}, and the "
            f"annotation {tables[0]['id'][0]!r}."
        )
    _note_matches(genes, tables, matched, renamed, report)


def _note_matches(
    genes: list[Gene], tables: list[Annotation], matched: set[int], renamed: int, report: Report
) -> None:
    updated = f", and brought {renamed:,} symbols up to date" if renamed else ""
    named = sum(gene.symbol is not None for gene in genes if gene.row in matched)
    if named == len(matched):
        report.notes.append(f"--genes matched {len(matched):,} of {len(genes):,} genes{updated}.")
        return
    multi_gene_ids = {
        name
        for table in tables
        for name, symbols in zip(table["id"], table.get("symbol", ()), strict=False)
        if re.search("///|[,;]", symbols)
    }
    multi_gene_probes = [
        g.gene_id for g in genes if g.symbol is None and g.gene_id in multi_gene_ids
    ]
    report.notes.append(f"--genes gave a symbol to {named:,} of {len(genes):,} rows{updated}.")
    if not any("symbol" in table for table in tables):
        report.notes.append("No column of --genes holds gene symbols. Call that column 'symbol'.")
    if multi_gene_probes:
        report.notes.append(
            f"Probes that measure several genes ({len(multi_gene_probes):,}) keep their own id, as "
            f"{multi_gene_probes[0]!r} does: their values are no one gene's."
        )


def annotate_as_human(genes: list[Gene]) -> None:
    """Fill in what is still unknown from the built-in table, unless the genes are not human.

    A gene that has a symbol keeps it as its name, however old it is. One that has only an id is
    named by its symbol.
    """
    rows = human_genes.rows_of([g.ensembl_id or g.entrez_id for g in genes])
    rows = rows.fill_null(human_genes.rows_of([_human_symbol(gene) for gene in genes]))
    if rows.count() < _MIN_HUMAN_SHARE * len(genes):
        return
    known = human_genes.table().select(pl.all().gather(rows)).iter_rows()
    for gene, (symbol, ensembl, entrez, chromosome, gene_type, previous, aliases) in zip(
        genes, known, strict=True
    ):
        if symbol is None:
            continue
        other_symbols = previous.split("|") if previous else []
        name = gene.symbol or (gene.gene_id if gene.gene_id in other_symbols else symbol)
        gene.gene = gene.gene or name
        gene.symbol = symbol if name in other_symbols else name
        if gene.other_symbols or symbol != gene.symbol:
            other_symbols = list(dict.fromkeys([*gene.other_symbols, *other_symbols, symbol]))
            other_symbols = [other for other in other_symbols if other != gene.symbol]
        gene.other_symbols = other_symbols
        gene.aliases = aliases.split("|") if aliases else ()
        gene.ensembl_id = gene.ensembl_id or ensembl
        gene.entrez_id = gene.entrez_id or entrez
        gene.chromosome = gene.chromosome or chromosome
        gene.gene_type = gene.gene_type or gene_type


def _human_symbol(gene: Gene) -> str | None:
    """The name to look up as a human symbol: None for another species' id or a bare number."""
    if gene.ensembl_id and not gene.ensembl_id.startswith("ENSG"):
        return None
    return gene.symbol or (None if gene.gene_id.isdigit() else gene.gene_id)


def _entries(table: Annotation) -> list[Gene]:
    entries = [Gene(row, name, ensembl_id=ensembl_id(name)) for row, name in enumerate(table["id"])]
    for role in READERS.keys() & table.keys():
        for entry, text in zip(entries, table[role], strict=True):
            setattr(entry, role, READERS[role](text) or getattr(entry, role))
    for entry, text in zip(entries, table.get("previous", ()), strict=False):
        entry.other_symbols = re.findall(r"[^|,\s]+", text)
    return entries


def _is_y_copy(entry: Gene) -> bool:
    """Whether this is GENCODE's second, empty copy of a gene that X and Y share."""
    return entry.gene_id.endswith("_PAR_Y") or entry.gene_id.startswith("ENSGR")


def _unique(pairs: Iterable[tuple[str | None, Value]]) -> dict[str | None, Value]:
    """A dictionary of the pairs, without the keys that have several different values."""
    values: dict[str | None, Value] = {}
    ambiguous: set[str | None] = {None}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            ambiguous.add(name)
    return {name: value for name, value in values.items() if name not in ambiguous}


def _fill(gene: Gene, entry: Gene) -> None:
    for attribute in READERS:
        setattr(gene, attribute, getattr(gene, attribute) or getattr(entry, attribute))


def _bring_up_to_date(genes: list[Gene], entries: list[Gene], matched: set[int]) -> int:
    """Give the genes their current symbols, add their rows to `matched`, and count the changes.

    A gene is matched by Ensembl id, Entrez id, current symbol, and last by a previous symbol that
    only one gene has had.
    """
    by_ensembl = _unique((entry.ensembl_id, entry) for entry in entries)
    by_entrez = _unique((entry.entrez_id, entry) for entry in entries)
    by_symbol = _unique((old, entry) for entry in entries for old in entry.other_symbols)
    by_symbol |= _unique((entry.symbol, entry) for entry in entries)
    renamed = 0
    for gene in genes:
        name = gene.symbol or gene.gene_id
        entry = by_ensembl.get(gene.ensembl_id) or by_entrez.get(gene.entrez_id)
        if entry := entry or by_symbol.get(name):
            previous = [old for old in entry.other_symbols if by_symbol.get(old) is entry]
            # The file's own symbol stays as another name, unless it is now another gene's.
            had_symbol = gene.symbol is not None or name in by_symbol
            if had_symbol and name != entry.symbol:
                renamed += 1
                if name not in by_symbol:
                    previous.append(name)
            gene.symbol = entry.symbol or gene.symbol
            gene.other_symbols = previous
            _fill(gene, entry)
            matched.add(gene.row)
    return renamed
