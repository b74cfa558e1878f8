"""Mutations in MAF files: the GDC's, MC3's, cBioPortal's and Xena's."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from ... import progress
from ...errors import ComiError, listed
from .sheet import Sheet, open_sheet
from .source import Source, name_of, path_of
from .table import extent, find_header, is_remark, key, read_table, wrong_width

MAX_MUTATIONS = 20_000_000

# Each column's names, in order of preference.
_COLUMNS = {
    "gene": ("hugo_symbol", "gene_symbol", "symbol", "gene"),
    "id": ("tumor_sample_barcode", "tumour_sample_barcode", "sample", "sample_id", "modelid"),
    "effect": ("variant_classification", "effect", "consequence"),
    "protein_change": ("hgvsp_short", "amino_acid_change", "protein_change", "aachange"),
    "chromosome": ("chromosome", "chr", "chrom"),
    "start": ("start_position", "start"),
    "reference_allele": ("reference_allele", "reference", "ref"),
    "tumor_allele": ("tumor_seq_allele2", "alt"),
    "status": ("mutation_status",),
}
# Of the keys of MAF's classes and of the Sequence Ontology's terms.
_CHANGING = re.compile(
    r"missense|nonsense|non_?synonymous|non_?stop|frame_?shift|in_?frame|protein_altering|fusion"
    r"|splice_(site|donor_variant|acceptor)|translation_start|start_(lost|codon)|de_novo_start"
    r"|stop_(gained|lost|codon)|stop(gain|loss)|truncat|large_del|exon_loss|^indel$"
)
_SILENT = re.compile(
    r"silent|synonymous|intron|utr|flank|igr|rna(_|$)|splice_(region|polypyr|donor_(5th|region))"
    r"|targeted_region|stream|intergenic|non_coding|retained|regulatory|tf_binding|promoter"
    r"|coding_sequence_variant|unknown|^(na)?$"
)
_NO_GENE = ("", ".", "-", "Unknown", "NA")
_SEQUENCED = re.compile(r"(?i)#\s*sequenced_samples\s*:(.*)")


class Mutations(NamedTuple):
    """`rows` has `_COLUMNS` and `is_silent`. `sequenced` also has the ids without a mutation, and
    `panels` the gene panel of each id, where there are several."""

    name: str
    rows: pl.DataFrame
    sequenced: set[str]
    panels: dict[str, str]


def read_mutations(source: Source) -> Mutations:
    """A file, or all those of a folder."""
    path, sources = path_of(source), [source]
    if path and path.is_dir():
        sources = [own for own in sorted(path.rglob("*")) if _is_maf(own)]
        if not sources:
            raise ComiError(f"{path} has no file that ends in .maf or .maf.gz.")
    parts, sequenced = list[pl.DataFrame](), set[str]()
    with progress.step(f"Reading {name_of(source)}", len(sources)) as advance:
        for done, each in enumerate(sources, 1):
            with open_sheet(each) as sheet:
                parts += _read(sheet, sum(map(len, parts)))
                said = (_SEQUENCED.match(" ".join(row.cells)) for row in sheet.head)
                sequenced |= {name for match in said if match for name in match[1].split()}
            advance(done)
    if not parts:
        raise ComiError(f"{name_of(source)} has a header and no mutation.")
    rows = pl.concat(parts)
    folder = path and (path if path.is_dir() else path.parent)
    sequenced |= set(rows["id"].unique()) | (_listed(folder) if folder else set())
    is_real = ~pl.col("status").str.to_lowercase().is_in(("wildtype", "loh"))
    rows = rows.filter(is_real, ~pl.col("gene").is_in(_NO_GENE))
    silent = [effect for effect in rows["effect"].unique() if _is_silent(effect, name_of(source))]
    rows = rows.with_columns(
        pl.col("start").str.replace_all(r"\.0$|[,.\s]", "").cast(pl.Int64, strict=False),
        is_silent=pl.col("effect").is_in(silent),
    )
    return Mutations(name_of(source), rows, sequenced, _panels(folder) if folder else {})


def _is_maf(path: Path) -> bool:
    return bool(
        re.search(r"(?i)^[^.].*\.maf(\.txt|\.gz)*$|^data_mutations(_extended)?\.", path.name)
    )


def _read(sheet: Sheet, before: int) -> list[pl.DataFrame]:
    header = find_header(sheet, _COLUMNS["gene"])
    keys = [key(cell) for cell in header.cells]
    places = {
        column: keys.index(name)
        for column, names in _COLUMNS.items()
        for name in names[::-1]
        if name in keys
    }
    for column, usual in (("gene", "Hugo_Symbol"), ("id", "Tumor_Sample_Barcode")):
        if column not in places:
            raise ComiError(
                f"{sheet.name} has no column {usual}, so it is no MAF file. It has "
                f"{listed(header.cells)}."
            )

    def picked(line: int, cells: list[str]) -> list[str]:
        if extent(cells) > len(keys) or len(cells) <= max(places["gene"], places["id"]):
            raise wrong_width(sheet, line, len(cells), header.cells)
        if not cells[places["id"]]:
            raise ComiError(f"{sheet.name}, line {line}: the mutation has no sample.")
        return [cells[place] if place < len(cells) else "" for place in places.values()]

    rows = (
        picked(row.line, row.cells)
        for row in sheet.rows(after=header.line)
        if not (row.is_comment or row.cells == header.cells or is_remark(row.cells, len(keys)))
    )
    absent = {
        name: "mutation" if name == "effect" else "" for name in _COLUMNS if name not in places
    }
    parts = []
    while batch := list(itertools.islice(rows, 100_000)):
        if (before := before + len(batch)) > MAX_MUTATIONS:
            raise ComiError(f"{sheet.name} is over the limit of {MAX_MUTATIONS:,} mutations.")
        frame = pl.DataFrame(batch, dict.fromkeys(places, pl.String), orient="row")
        frame = frame.with_columns(pl.lit(text).alias(name) for name, text in absent.items())
        parts.append(frame.select(list(_COLUMNS)))
    return parts


def _is_silent(effect: str, name: str) -> bool:
    if effect == "mutation" or _CHANGING.search(key(effect)):
        return False
    if _SILENT.search(key(effect)):
        return True
    raise ComiError(
        f"{name} has mutations of the class {effect!r}, which may or may not change the protein. "
        "Give them one of MAF's classes, such as Missense_Mutation or Silent."
    )


def _listed(folder: Path) -> set[str]:
    """The samples that a cBioPortal study lists as sequenced."""
    path = folder / "case_lists" / "cases_sequenced.txt"
    text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    return set(" ".join(re.findall(r"(?m)^case_list_ids:(.*)", text)).split())


def _panels(folder: Path) -> dict[str, str]:
    for path in sorted(folder.glob("data_gene_*matrix.txt")):
        table = read_table(path, ("sample_id",))
        if (samples := table.find("sample_id")) and (panels := table.find("mutations")):
            return dict(zip(table.columns[samples], table.columns[panels], strict=True))
    return {}
