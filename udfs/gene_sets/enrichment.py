"""The UDF for the overlap of gene sets with a list of genes."""

import numpy as np

from comi_sql.catalog import DOUBLE, INTEGER, TEXT, TEXTS
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.tails import hypergeometric_rows

from ..core.declare import Columns, struct, table_udf
from ..pathways import counted_overlaps
from ..signatures.given import given_signature
from .members import members_of, mostly_found, places_in, sets_of
from .patients import PatientTests, against_design
from .sources import SCANNED, Scanned, design_of, source_of, without_defining_gene

_COUNTS = ("size", "drawn", "universe")


@table_udf(
    struct(
        owner=TEXT,
        name=TEXT,
        **dict.fromkeys(_COUNTS, INTEGER),
        genes=TEXTS,
        direction=TEXT,
        p_value=DOUBLE,
        p_model=DOUBLE,
        tested_against=TEXT,
    ),
    universe=TEXTS,
    scanned=SCANNED,
)
def enrichment_of(request: CohortRequest, universe: list[str] | None, scanned: Scanned) -> Columns:
    """A row for each set and list. Without a list of the user's, the raised and the lowered genes
    of the scan make one each."""
    rows = without_defining_gene(request, scanned) if source_of(request) else []
    scores = {row["gene"]: row["score"] for row in rows}
    lists: dict[str, list[str | None]]
    if given := given_signature(request):
        lists = {"": mostly_found(request, given.names, "of genes")}
    else:
        hits = [row["gene"] for row in rows if row["q_value"] <= request["max_q"]]
        lists = {
            "up": [gene for gene in hits if scores[gene] > 0],
            "down": [gene for gene in hits if scores[gene] < 0],
        }
    table = counted_overlaps(request, False, sorted(scores) or universe or [], lists)
    overlaps = np.diff(table["genes"].offsets).astype(float)
    p_genes = hypergeometric_rows(overlaps, *(np.array(table[name], float) for name in _COUNTS))
    if not scores:
        return table | _verdicts(p_genes, p_genes, [None] * len(p_genes), "genes")
    signs = _signs_of_overlaps(table, scores)
    p_values = _patient_tests(request, table, sorted(scores)).combined(p_genes, signs)
    found = ["up" if sign > 0 else "down" if sign < 0 else None for sign in signs]
    directions = [side or seen for side, seen in zip(table["method"], found, strict=True)]
    return table | _verdicts(p_values, p_genes, directions, "patients")


def _verdicts(
    p_values: Floats, p_genes: Floats, directions: list[str | None], against: str
) -> Columns:
    return {
        "p_value": p_values,
        "p_model": p_genes,
        "direction": directions,
        "tested_against": [against] * len(p_values),
    }


def _signs_of_overlaps(table: Columns, scores: dict[str, float]) -> Floats:
    """Whether the listed genes of each row's set are, on the whole, raised or lowered."""
    (codes, names), offsets = table["genes"]
    by_code = np.array([scores.get(name, 0.0) for name in names])
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return np.sign(np.bincount(rows, by_code[codes.astype(int)], len(offsets) - 1))


def _patient_tests(request: CohortRequest, table: Columns, genes: list[str]) -> PatientTests:
    """One for each row of the table."""
    members = members_of(request)
    places = places_in(members, genes)
    by_owner = {owner: sets_of(members, owner, places) for owner in set(table["owner"])}
    keys = list(zip(table["owner"], table["name"], strict=True))
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    tests = against_design(design_of(request), genes, [by_owner[a][b] for a, b in numbers])
    rows = [numbers[key] for key in keys]
    return PatientTests(tests.directions[rows], tests.p_values[rows])
