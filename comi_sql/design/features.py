"""Which gene each feature of an assay is of.

antibodies.tsv has the usual antibodies of protein arrays whose names are no gene's symbol or, as
PDK1 and TAZ are, another gene's. Those that bind the products of several genes are not in it.
"""

import functools
import re
from collections.abc import Sequence
from importlib import resources

from .gene_names import GeneNames

# After an antibody's name: its site or form, and its maker's codes for species and validation.
_ANTIBODY_CODES = re.compile(r"(\|.*|[_ -]?p[STY]\d.*|_cleaved.*|-[A-Z]-[A-Z]{1,2})$")
_SITE_IN_CAPITALS = re.compile(r"_?P[STY]\d{2,4}(_?P?[STY]\d+)*$")
# In a table of genes, a few symbols such as PDK1 are an antibody's name by chance.
_LEAST_ANTIBODIES, _LEAST_SHARE = 3, 0.05


def genes_of(features: dict[str, list[str]], genes: GeneNames) -> dict[str, str]:
    """From the columns of an assay's table `genes`. The first of a feature's names that is known
    decides. An antibody is known by its name, less its site and its maker's codes."""
    names = [_ANTIBODY_CODES.sub("", name) for name in features["gene_id"]]
    bare = [_SITE_IN_CAPITALS.sub("", name) for name in names]
    targets = [_targets().get(_plain(name)) for name in bare]
    is_array = sum(map(bool, targets)) >= max(_LEAST_ANTIBODIES, _LEAST_SHARE * len(names))
    is_array |= any(name.upper().startswith("PDK1_PS241") for name in features["gene_id"])
    # cBioPortal's AKT1|Akt_pS473 names the gene itself.
    meant = [
        target if is_array and "|" not in name else None
        for target, name in zip(targets, features["gene_id"], strict=True)
    ]
    ids = [features[name] for name in ("ensembl_id", "entrez_id", "gene")]
    every: list[Sequence[str | None]] = [*ids, names, targets, [*map(_plain, features["gene"])]]
    every.append([_plain(name) for name in (bare if is_array else names)])
    # An antibody whose gene the expression lacks is not left to another gene of its name.
    found = {row: gene for row, gene in enumerate(genes.find(meant)) if meant[row]}
    for candidates in every:
        rows = [row for row, name in enumerate(candidates) if name and row not in found]
        matches = zip(rows, genes.find([candidates[row] for row in rows]), strict=True)
        found |= {row: gene for row, gene in matches if gene}
    return {features["gene"][row]: gene for row, gene in sorted(found.items()) if gene}


def _plain(name: str) -> str:
    """As TCGA's own files spell it: E-Cadherin is ECADHERIN, and R's X4EBP1 is 4EBP1."""
    return re.sub(r"^X(?=\d)|[\W_]", "", name.upper())


@functools.cache
def _targets() -> dict[str, str]:
    lines = (resources.files(__package__) / "antibodies.tsv").read_text("utf-8").splitlines()
    return {_plain(antibody): gene for antibody, gene in (line.split("\t") for line in lines[1:])}
