"""Filtering a cohort's genes to the protein-coding ones, or to those of a list."""

from ...errors import ComiError, listed
from ..readers.genes import read_gene_list
from ..readers.source import Source
from .genes import Gene, gene_names, is_protein_coding
from .report import Report


def keep_protein_coding(genes: list[Gene], report: Report) -> list[Gene]:
    kept = [gene for gene in genes if is_protein_coding(gene.gene_type or "")]
    if not kept:
        raise ComiError(
            "--protein-coding needs gene types, and no gene is known to be protein-coding. Give "
            "--genes a table with a gene_type column, or list the genes with --keep-genes."
        )
    return _with_exclusions_noted(genes, kept, "not known to be protein-coding", report)


def keep_listed(genes: list[Gene], wanted: list[list[str]], report: Report) -> list[Gene]:
    rows = listed_rows(genes, wanted, "--keep-genes", report)
    return _with_exclusions_noted(
        genes, [gene for gene in genes if gene.row in rows], "not in --keep-genes", report
    )


def reference_rows(genes: list[Gene], sources: list[Source], report: Report) -> list[int]:
    """The rows of the genes that --reference-genes lists."""
    lists = (read_gene_list(source) for source in sources)
    return sorted(
        row for names in lists for row in listed_rows(genes, names, "--reference-genes", report)
    )


def listed_rows(
    genes: list[Gene], wanted: list[list[str]], option: str, report: Report
) -> set[int]:
    """The rows of the genes that are listed under any of their names, as `find_gene` finds them."""
    names = [name for row in wanted for name in row]
    genes_by_name = dict(zip(names, gene_names(genes).find(names), strict=True))
    matches = [next(filter(None, map(genes_by_name.get, row)), None) for row in wanted]
    if not any(matches):
        raise ComiError(
            f"{option} matches no gene: it has {listed(names, 3)}, and the expression has "
            f"{genes[0].gene_id!r}. To match symbols to ids, add --genes."
        )
    unmatched = [row[0] for row, gene in zip(wanted, matches, strict=True) if row and not gene]
    rest = f" No one gene is called {listed(unmatched, 8)}." if unmatched else ""
    report.notes.append(
        f"{option} matched {sum(map(bool, matches)):,} of {len(wanted):,} listed.{rest}"
    )
    kept = set(matches)
    return {gene.row for gene in genes if gene.name in kept}


def _with_exclusions_noted(
    genes: list[Gene], kept: list[Gene], reason: str, report: Report
) -> list[Gene]:
    rows = {gene.row for gene in kept}
    for gene in genes:
        if gene.row not in rows:
            report.exclude("gene", gene.symbol or gene.gene_id, reason)
    return kept
