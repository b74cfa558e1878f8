"""Symbols, chromosomes and types, from annotation tables and from the built-in one."""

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
_LEAST_HUMAN_SHARE = 0.25


def annotate(genes: list[Gene], tables: list[Annotation], report: Report) -> None:
    """Maps fill in what is not known, by id and then by symbol. HGNC has the last word on names."""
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
        for fact in ("chromosome", "gene_type"):
            known = _unique((e.symbol, getattr(e, fact)) for e in entries if not _is_y_copy(e))
            for gene in genes:
                name = gene.symbol or gene.gene_id
                found = next(filter(None, map(known.get, (name, *gene.other_symbols))), None)
                if found and getattr(gene, fact) is None:
                    gene.symbol = name
                    setattr(gene, fact, found)
                    matched.add(gene.row)

    if not matched:
        raise ComiError(
            f"--genes matches no gene: the expression has {genes[0].gene_id!r}, and the "
            f"annotation {tables[0]['id'][0]!r}."
        )
    updated = f", and brought {renamed:,} symbols up to date" if renamed else ""
    named = sum(gene.symbol is not None for gene in genes if gene.row in matched)
    if named == len(matched):
        report.notes.append(f"--genes matched {len(matched):,} of {len(genes):,} genes{updated}.")
        return
    shared = {
        name
        for table in tables
        for name, symbols in zip(table["id"], table.get("symbol", ()), strict=False)
        if re.search("///|[,;]", symbols)
    }
    several = [g.gene_id for g in genes if g.symbol is None and g.gene_id in shared]
    report.notes.append(f"--genes gave a symbol to {named:,} of {len(genes):,} rows{updated}.")
    if not any("symbol" in table for table in tables):
        report.notes.append("No column of --genes holds gene symbols. Call that column 'symbol'.")
    if several:
        report.notes.append(
            f"Probes that measure several genes ({len(several):,}) keep their own id, as "
            f"{several[0]!r} does: their values are no one gene's."
        )


def annotate_as_human(genes: list[Gene]) -> None:
    """Fill in from the built-in table what is still unknown. A gene that has a symbol keeps it as
    its name, however old it is; one that has only an id is named by its symbol."""
    rows = human_genes.rows_of([g.ensembl_id or g.entrez_id for g in genes])
    rows = rows.fill_null(human_genes.rows_of([_human_symbol(gene) for gene in genes]))
    if rows.count() < _LEAST_HUMAN_SHARE * len(genes):
        return
    known = human_genes.table().select(pl.all().gather(rows)).iter_rows()
    for gene, (symbol, ensembl, entrez, place, kind, previous, aliases) in zip(
        genes, known, strict=True
    ):
        if symbol is None:
            continue
        earlier = previous.split("|") if previous else []
        name = gene.symbol or (gene.gene_id if gene.gene_id in earlier else symbol)
        gene.gene, gene.symbol = gene.gene or name, symbol if name in earlier else name
        if gene.other_symbols or symbol != gene.symbol:
            earlier = list(dict.fromkeys([*gene.other_symbols, *earlier, symbol]))
            earlier = [other for other in earlier if other != gene.symbol]
        gene.other_symbols, gene.aliases = earlier, aliases.split("|") if aliases else ()
        gene.ensembl_id, gene.entrez_id = gene.ensembl_id or ensembl, gene.entrez_id or entrez
        gene.chromosome, gene.gene_type = gene.chromosome or place, gene.gene_type or kind


def _human_symbol(gene: Gene) -> str | None:
    """Another species' id rules out a match by symbol, and a bare number is no symbol."""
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
    """GENCODE lists the genes that X and Y share twice, and counts reads on X alone."""
    return entry.gene_id.endswith("_PAR_Y") or entry.gene_id.startswith("ENSGR")


def _unique(pairs: Iterable[tuple[str | None, Value]]) -> dict[str | None, Value]:
    """The keys that lead to one value only."""
    found: dict[str | None, Value] = {}
    unclear: set[str | None] = {None}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            unclear.add(name)
    return {name: value for name, value in found.items() if name not in unclear}


def _fill(gene: Gene, entry: Gene) -> None:
    for fact in READERS:
        setattr(gene, fact, getattr(gene, fact) or getattr(entry, fact))


def _bring_up_to_date(genes: list[Gene], entries: list[Gene], matched: set[int]) -> int:
    """Match by Ensembl id, Entrez id, current symbol, then a previous symbol of one gene only."""
    by_ensembl = _unique((entry.ensembl_id, entry) for entry in entries)
    by_entrez = _unique((entry.entrez_id, entry) for entry in entries)
    by_symbol = _unique((old, entry) for entry in entries for old in entry.other_symbols)
    by_symbol |= _unique((entry.symbol, entry) for entry in entries)
    renamed = 0
    for gene in genes:
        name = gene.symbol or gene.gene_id
        entry = by_ensembl.get(gene.ensembl_id) or by_entrez.get(gene.entrez_id)
        if entry := entry or by_symbol.get(name):
            olds = [old for old in entry.other_symbols if by_symbol.get(old) is entry]
            # The file's own symbol stays as another name, unless it is now another gene's.
            had_symbol = gene.symbol is not None or name in by_symbol
            if had_symbol and name != entry.symbol:
                renamed += 1
                if name not in by_symbol:
                    olds.append(name)
            gene.symbol, gene.other_symbols = entry.symbol or gene.symbol, olds
            _fill(gene, entry)
            matched.add(gene.row)
    return renamed
