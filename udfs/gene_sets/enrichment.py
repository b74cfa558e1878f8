"""Over-representation analysis: the hypergeometric test of gene sets in a list of genes."""

import numpy as np

from comi_sql.catalog import DOUBLE, TEXT, TEXTS
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.tails import hypergeometric_rows

from ..core.declare import Columns, struct, table_udf
from ..pathways import MAX_Q
from ..signatures.given import given_signature
from .members import find_listed_genes, members_of, positions_in, sets_of
from .overlaps import OVERLAP_FIELDS, count_overlaps
from .patients import PatientTests, against_design
from .ranking_source import SCANNED, Scanned, scan_design, source_of, without_defining_gene


@table_udf(
    struct(**OVERLAP_FIELDS, direction=TEXT, p_value=DOUBLE, p_model=DOUBLE, tested_against=TEXT),
    universe=TEXTS,
    scanned=SCANNED,
)
def enrichment(request: CohortRequest, universe: list[str] | None, scanned: Scanned) -> Columns:
    """A row for each set and list of genes.

    Unless the user gave a list, the scan's raised genes make one, and its lowered genes another.
    The background is the scan's genes or, with no scan, `universe`.
    """
    rows = without_defining_gene(request, scanned) if source_of(request) else []
    scores = {row["gene"]: row["score"] for row in rows}
    gene_lists: dict[str, list[str | None]]
    if given := given_signature(request):
        gene_lists = {"": find_listed_genes(request, given.names)}
    else:
        max_q = request[MAX_Q]
        hits = [row["gene"] for row in rows if row["q_value"] <= max_q]
        gene_lists = {
            "up": [gene for gene in hits if scores[gene] > 0],
            "down": [gene for gene in hits if scores[gene] < 0],
        }
    background = sorted(scores) or universe or []
    table = count_overlaps(request, background, gene_lists, with_systems=False)

    overlaps = np.diff(table["genes"].offsets).astype(float)
    margins = (np.array(table[name], float) for name in ("size", "drawn", "universe"))
    p_genes = hypergeometric_rows(overlaps, *margins)
    if not scores:
        return table | {
            "p_value": p_genes,
            "p_model": p_genes,
            "direction": [None] * len(p_genes),
            "tested_against": ["genes"] * len(p_genes),
        }

    signs = _signs_of_overlaps(table, scores)
    directions = [
        list_name or {1: "up", -1: "down"}.get(sign)
        for list_name, sign in zip(table["gene_list"], signs, strict=True)
    ]
    return table | {
        "p_value": _patient_tests(request, table, background).combined(p_genes, signs),
        "p_model": p_genes,
        "direction": directions,
        "tested_against": ["patients"] * len(p_genes),
    }


def _signs_of_overlaps(table: Columns, scores: dict[str, float]) -> Floats:
    """For each row, the sign of the sum of the scan's scores over the listed genes in the set."""
    (codes, names), offsets = table["genes"]
    n_rows = len(offsets) - 1
    score_of_code = np.array([scores.get(name, 0.0) for name in names])
    row_of_gene = np.repeat(np.arange(n_rows), np.diff(offsets))
    return np.sign(np.bincount(row_of_gene, score_of_code[codes.astype(int)], n_rows))


def _patient_tests(request: CohortRequest, table: Columns, genes: list[str]) -> PatientTests:
    """For each row, the test of its set's scores among the patients. Each set is tested once."""
    members = members_of(request)
    positions = positions_in(members, genes)
    by_collection = {name: sets_of(members, name, positions) for name in set(table["collection"])}
    keys = list(zip(table["collection"], table["name"], strict=True))
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    sets = [by_collection[collection][name] for collection, name in numbers]
    tests = against_design(scan_design(request), genes, sets)
    set_of_row = [numbers[key] for key in keys]
    return PatientTests(tests.directions[set_of_row], tests.p_values[set_of_row])
