"""Files that cannot be imported as they are, named for what they are."""

import re
from typing import NamedTuple

from ...errors import ComiError
from .sheet import Sheet
from .table import find_header, key


class _Kind(NamedTuple):
    """A table is of this kind if it has a column for each of `columns`, and none for `without`."""

    columns: tuple[str, ...]
    advice: str
    without: str | None = None


_LOCUS = (r"chr(om(osome)?)?", r"(loc_)?start(_?pos(ition)?|_bp)?")
_SEGMENTS = (
    "copy-number segments. Give a table by gene, such as GISTIC's all_thresholded.by_genes.txt"
)
_NOT_MATRICES = (
    _Kind(
        (
            *_LOCUS,
            r"seg(ment)?_?(mean|cn)|num_?(mark(ers)?|probes)|probes|n_?(major|minor)|cnlr_median"
            r"|(major|minor)_(cn|copy_number)|tcn(_em)?",
        ),
        _SEGMENTS,
    ),
    _Kind(
        (
            *_LOCUS,
            r"id|sample\w*|patient\w*",
            r"log_?[2r](_?ratio)?|(total_)?cn|copy_?number|value",
        ),
        _SEGMENTS,
        without=r"gene\w*|\w*symbol",
    ),
    _Kind(
        (r"variant_classification|exonicfunc\w*",), "a list of mutations. Give it with --mutations"
    ),
    # DIA-NN's main report has precursors, but their proteins' values too.
    _Kind(
        (r"precursor_id|(stripped|modified|peptide)_sequence|sequence", r"protein\w*"),
        "peptides, not proteins. Give the table of protein groups, such as MaxQuant's "
        "proteinGroups.txt or DIA-NN's report.pg_matrix.tsv",
        without="pg_(maxlfq|quantity)",
    ),
)


def refuse_other_tables(sheet: Sheet) -> None:
    """Stop at a table that has numbers, but not a value for each gene and sample."""
    refuse_variant_calls(sheet)
    if sheet.first_lines[0].startswith("%%MatrixMarket"):
        raise single_cell_files(sheet.name)
    keys = [key(cell) for cell in find_header(sheet).cells[:100]]

    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, name) for name in keys)

    for kind in _NOT_MATRICES:
        if all(map(has, kind.columns)) and not (kind.without and has(kind.without)):
            raise ComiError(f"{sheet.name} holds {kind.advice}.")


def refuse_variant_calls(sheet: Sheet) -> None:
    if sheet.first_lines[0].startswith("##fileformat=VCF"):
        raise ComiError(
            f"{sheet.name} is a VCF file. Annotate it as a MAF file, with vcf2maf or Funcotator, "
            "and give that with --mutations."
        )


def single_cell_files(name: str) -> ComiError:
    return ComiError(
        f"{name} is in a format for single cells. A cell is not a sample: sum the cells' counts by "
        "sample (pseudobulk), and import the sums as a table."
    )
