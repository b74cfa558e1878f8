"""Narrowing a cohort's genes to those that code for protein, or to those of a list."""

from collections import defaultdict

from ...errors import ComiError
from .genes import Gene, is_protein_coding, match_key
from .report import Report


def keep_protein_coding(genes: list[Gene], report: Report) -> list[Gene]:
    kept = [gene for gene in genes if is_protein_coding(gene.gene_type or "")]
    if not kept:
        raise ComiError(
            "--protein-coding needs gene types, and no gene is known to be protein-coding. Give "
            "--genes a table with a gene_type column, or list the genes with --keep-genes."
        )
    return _narrowed(genes, kept, "not known to be protein-coding", report)


def keep_listed(genes: list[Gene], wanted: list[list[str]], report: Report) -> list[Gene]:
    rows = listed_rows(genes, wanted, "--keep-genes", report)
    return _narrowed(
        genes, [gene for gene in genes if gene.row in rows], "not in --keep-genes", report
    )


def listed_rows(
    genes: list[Gene], wanted: list[list[str]], option: str, report: Report
) -> set[int]:
    """The rows of the genes that are listed under any of their names."""
    by_name = defaultdict(list)
    for gene in genes:
        for name in gene.match_keys():
            by_name[name].append(gene.row)
    found = [{row for name in names for row in by_name[match_key(name)]} for names in wanted]
    if not any(found):
        raise ComiError(
            f"{option} matches no gene: the expression has {genes[0].gene_id!r}. To match "
            "symbols to ids, add --genes."
        )
    report.notes.append(f"{option} matched {sum(map(bool, found)):,} of {len(wanted):,} listed.")
    return set[int]().union(*found)


def _narrowed(genes: list[Gene], kept: list[Gene], reason: str, report: Report) -> list[Gene]:
    rows = {gene.row for gene in kept}
    for gene in genes:
        if gene.row not in rows:
            report.exclude("gene", gene.symbol or gene.gene_id, reason)
    return kept
