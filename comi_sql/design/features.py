"""Which gene each feature of an assay is of."""

import re
from collections.abc import Sequence

from .gene_names import GeneNames

# The antibodies of TCGA's protein arrays that have another gene's symbol for a name.
_MISNAMED = {"PDK1": "PDPK1", "TAZ": "WWTR1", "TTF1": "NKX2-1"}
_ANTIBODY_CODES = re.compile(r"(\|.*|_p[STY]\d.*|-[A-Z]-[A-Z]{1,2})$")


def genes_of(features: dict[str, list[str]], genes: GeneNames) -> dict[str, str]:
    """From the columns of an assay's table `genes`. The first of a feature's names that is known
    decides. An antibody is known by its name, less its site and its maker's codes."""
    antibodies = [_ANTIBODY_CODES.sub("", name) for name in features["gene_id"]]
    is_array = any(name.upper().startswith("PDK1_PS241") for name in features["gene_id"])
    meant = [_MISNAMED.get(name) if is_array else None for name in antibodies]
    ids = [features[name] for name in ("ensembl_id", "entrez_id", "gene")]
    every: list[Sequence[str | None]] = [meant, *ids, antibodies]
    found: dict[int, str] = {}
    for names in every:
        rows = [row for row, name in enumerate(names) if name and row not in found]
        matches = zip(rows, genes.find([names[row] for row in rows]), strict=True)
        found |= {row: gene for row, gene in matches if gene}
    return {features["gene"][row]: gene for row, gene in sorted(found.items())}
