"""Which gene each feature of an assay measures, such as the target of an antibody.

antibodies.tsv has the common antibodies of protein arrays whose names are no gene's symbol or, as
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
_LEAST_ANTIBODIES = 3
_LEAST_SHARE = 0.05


def genes_of(features: dict[str, list[str]], genes: GeneNames) -> dict[str, str]:
    """Map features to `genes`. `features` has the columns of the assay's table `genes`.

    A feature has several names, and the first that is known decides. An antibody is known by its
    name, less its phosphorylation site and its maker's codes.
    """
    ids = features["gene_id"]
    without_codes = [_ANTIBODY_CODES.sub("", name) for name in ids]
    without_sites = [_SITE_IN_CAPITALS.sub("", name) for name in without_codes]
    targets = [_antibody_targets().get(_tcga_spelling(name)) for name in without_sites]
    n_antibodies = sum(map(bool, targets))
    has_many_antibodies = n_antibodies >= max(_LEAST_ANTIBODIES, _LEAST_SHARE * len(ids))
    is_array = has_many_antibodies or any(name.upper().startswith("PDK1_PS241") for name in ids)

    # On a protein array, a known antibody is of its target alone: if the expression lacks that, it
    # is not left to another gene of its name. But cBioPortal's AKT1|Akt_pS473 names its gene.
    sure_targets = [
        target if is_array and "|" not in name else None
        for target, name in zip(targets, ids, strict=True)
    ]
    gene_of_row = {
        row: gene for row, gene in enumerate(genes.find(sure_targets)) if sure_targets[row]
    }
    names_by_priority: list[Sequence[str | None]] = [
        features["ensembl_id"],
        features["entrez_id"],
        features["gene"],
        without_codes,
        targets,
        [_tcga_spelling(name) for name in features["gene"]],
        [_tcga_spelling(name) for name in (without_sites if is_array else without_codes)],
    ]
    for names in names_by_priority:
        rows = [row for row, name in enumerate(names) if name and row not in gene_of_row]
        matches = genes.find([names[row] for row in rows])
        gene_of_row |= {row: gene for row, gene in zip(rows, matches, strict=True) if gene}
    return {features["gene"][row]: gene for row, gene in sorted(gene_of_row.items()) if gene}


def _tcga_spelling(name: str) -> str:
    """Spell a name as TCGA's files do: E-Cadherin is ECADHERIN, and R's X4EBP1 is 4EBP1."""
    return re.sub(r"^X(?=\d)|[\W_]", "", name.upper())


@functools.cache
def _antibody_targets() -> dict[str, str]:
    _, *lines = (resources.files(__package__) / "antibodies.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines)
    return {_tcga_spelling(antibody): gene for antibody, gene in rows}
