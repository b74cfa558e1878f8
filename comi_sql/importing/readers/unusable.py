"""Files that cannot be imported as they are, named for what they are."""

import re

from ...errors import ComiError
from .platforms import platform_of
from .sheet import Sheet
from .table import find_header, key

# Each kind has a pattern for each of the columns that show it, and what to give in its place.
_NOT_MATRICES = (
    (
        (
            r"chr(om(osome)?)?",
            r"(loc_)?start(_?pos(ition)?|_bp)?",
            r"seg(ment)?_?(mean|cn)|num_?(mark(ers)?|probes)|probes|n_?(major|minor)|cnlr_median"
            r"|(major|minor)_(cn|copy_number)|tcn(_em)?",
        ),
        "copy-number segments. Give a table by gene, such as GISTIC's all_thresholded.by_genes.txt",
    ),
    (
        (r"variant_classification|exonicfunc\w*",),
        "a list of mutations. Give it with --mutations",
    ),
    (
        (r"precursor_id|(stripped|modified|peptide)_sequence|sequence", r"protein\w*"),
        "peptides, not proteins. Give the table of protein groups, such as MaxQuant's "
        "proteinGroups.txt or DIA-NN's report.pg_matrix.tsv",
    ),
)


def refuse_other_tables(sheet: Sheet) -> None:
    """Stop at a table that has numbers, but not a value for each gene and sample."""
    refuse_variant_calls(sheet)
    if sheet.first_lines[0].startswith("%%MatrixMarket"):
        raise single_cell_files(sheet.name)
    keys = [key(cell) for cell in find_header(sheet).cells[:100]]
    # DIA-NN's main report has precursors, and their proteins' values too.
    for patterns, advice in () if platform_of(keys)[0] else _NOT_MATRICES:
        if all(any(re.fullmatch(pattern, name) for name in keys) for pattern in patterns):
            raise ComiError(f"{sheet.name} holds {advice}.")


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
