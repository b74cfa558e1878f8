"""Tables of mutations: MAF files, and what ANNOVAR, DepMap, Xena and cBioPortal write."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from ... import progress
from ...errors import ComiError, listed
from .per_sample import files_in, sample_names
from .sheet import EmptyFileError, Row, Sheet, clean_cells, open_sheet
from .source import Source, name_of, path_of
from .table import filled_width, find_header, is_remark, is_totals_or_units, key, wrong_width
from .unsupported import refuse_variant_calls

MAX_MUTATIONS = 5_000_000

# Each column's names, in order of preference. ANNOVAR ends them with its database, as in refGene.
_DATABASE = r"(_(ref|ens|known|wgencode)\w*)?"
_COLUMNS = {
    "gene": r"hugo_?(gene_?)?symbol gene_?symbol symbol gene_?name (ann_(0_)?)?gene" + _DATABASE,
    "entrez_id": r"entrez_?(gene_?)?(id)?",
    "id": r"tumou?r_sample_barcode sample sample_?(id|name) modelid depmap_id tumou?r_(id|sample)",
    "effect": rf"variant_classification effect (one_)?consequence exonicfunc{_DATABASE}"
    " variantinfo",
    # Where a mutation is outside the exons, ANNOVAR's class is blank and this tells.
    "region": rf"func{_DATABASE} consequence",
    "protein_change": rf"hgvsp_short amino_acid_change protein_?change aachange{_DATABASE} hgvs_?p",
    "chromosome": "chromosome chr chrom",
    "start": "start_?position start pos position",
    "reference_allele": "reference_?allele reference ref",
    "tumor_allele": "tumor_seq_allele2 alt variant_?allele",
    "filter": "filters? judgement",
    "mutation_status": "mutation_?status",
    "validation_status": "validation_?status",
}
_CLASS_WORDS = re.compile(r"(?i)missense|nonsense|synonymous|^silent|frame_?shift")
_FILE_ENDING = r"(?i)(\.maf(\.(txt|tsv|gz))*|multianno\.(txt|csv)(\.gz)?)$"
# What Funcotator and vcf2maf write when they are not told the sample.
_NO_SAMPLE = re.compile(r"(?i)_*(unknown|tumou?r|sample)_*")
_SEQUENCED = re.compile(r"(?i)#\s*sequenced_samples\s*:(.*)")
_ROWS_PER_BATCH = 100_000


@dataclass
class Mutations:
    """The calls of a mutation table, and the ids of all sequenced samples, mutated or not.

    `rows` has the columns of `_COLUMNS`: `start` as a number, and the others as categories, which
    take a quarter of the memory of text.
    """

    name: str
    rows: pl.DataFrame
    sequenced: set[str]
    notes: list[str] = field(default_factory=list)


def read_mutations(source: Source, sample_column: str | None = None) -> Mutations:
    """Read a mutation file, or all those in a folder. A file without sample ids is one sample."""
    name = name_of(source)
    files = _files(source)
    frames = dict[int, pl.DataFrame]()
    sequenced = set[str]()
    empty = []
    unnamed = []
    with progress.step(f"Reading {name}", len(files)) as advance:
        for file_number, (file, _) in enumerate(files):
            try:
                with open_sheet(file) as sheet:
                    room = MAX_MUTATIONS - sum(map(len, frames.values()))
                    frames[file_number] = _read(sheet, sample_column, room, len(files) > 1)
                    declarations = (_SEQUENCED.match(" ".join(row.cells)) for row in sheet.head)
                    sequenced |= {
                        sample for match in declarations if match for sample in match[1].split()
                    }
            except EmptyFileError:
                if len(files) == 1:
                    raise
                empty.append(name_of(file))
            advance(file_number + 1)
    if not any(map(len, frames.values())):
        raise ComiError(f"{name} has a header and no mutation.")

    samples = {file_number: rows["id"].unique().to_list() for file_number, rows in frames.items()}
    for file_number, sample_ids in samples.items():
        file, sample = files[file_number]
        if sample and all(not each or _NO_SAMPLE.fullmatch(each) for each in sample_ids):
            frames[file_number] = frames[file_number].with_columns(
                id=pl.lit(sample, pl.Categorical)
            )
            samples[file_number] = [sample]
            unnamed.append(name_of(file))
    sequenced |= set(itertools.chain(*samples.values()))
    mutations = Mutations(name, pl.concat(frames.values()), sequenced)
    if unnamed:
        blank = sum(rows.is_empty() for rows in frames.values())
        note = (
            f"Files that name no sample ({len(unnamed):,}) are the samples of their own names: "
            f"{listed(unnamed, 3)}."
        )
        if blank:
            note += f" Those with a header and no row ({blank:,}) are wild type."
        mutations.notes.append(note)
    if empty:
        mutations.notes.append(
            f"Files without even a header ({len(empty):,}) may have failed, so their samples do "
            f"not count as sequenced: {listed(empty, 3)}."
        )
    return mutations


def _files(source: Source) -> list[tuple[Source, str]]:
    """Each file, with the sample that its name suggests."""
    path = path_of(source)
    if path is None:
        return [(source, "")]
    if not path.is_dir():
        return [(source, sample_names(path.parent, [path], rf"{_FILE_ENDING}|\.\w+$")[0])]
    files = [file for file in files_in(path) if _is_maf(file)]
    if not files:
        raise ComiError(f"{path} has no file that ends in .maf or .maf.gz.")
    return list(zip(files, sample_names(path, files, _FILE_ENDING), strict=True))


def _is_maf(path: Path) -> bool:
    return bool(re.search(rf"{_FILE_ENDING}|^data_mutations(_extended)?\.", path.name))


def _read(sheet: Sheet, sample_column: str | None, room: int, is_one_of_many: bool) -> pl.DataFrame:
    """Read one file's calls. `room` is the number of rows that the limit still allows."""
    refuse_variant_calls(sheet)
    cells = (key(cell) for row in sheet.head[:100] for cell in row.cells)
    names = _COLUMNS["gene"].split() + _COLUMNS["entrez_id"].split()
    header = find_header(sheet, set(filter(re.compile("|".join(names)).fullmatch, set(cells))))
    if is_one_of_many and header.is_comment and len(header.cells) == 1:
        raise EmptyFileError
    positions = _column_positions(sheet, header, sample_column, is_one_of_many)
    rows = _rows(sheet, header, positions)
    frames = list[pl.DataFrame]()
    absent = {name: pl.lit("") for name in _COLUMNS if name not in positions}
    if not {"effect", "region"} & positions.keys():
        absent["effect"] = pl.lit("mutation")
    start = pl.col("start").str.replace_all(r"\.0$|[,.\s]", "").cast(pl.Int64, strict=False)
    while (batch := list(itertools.islice(rows, _ROWS_PER_BATCH))) or not frames:
        if (room := room - len(batch)) < 0:
            raise ComiError(f"{sheet.name} is over the limit of {MAX_MUTATIONS:,} mutations.")
        frame = pl.DataFrame(batch, dict.fromkeys(positions, pl.String), orient="row")
        frame = frame.with_columns(**absent).select(list(_COLUMNS)).with_columns(start)
        frames.append(frame.cast({pl.String: pl.Categorical}))
    return pl.concat(frames)


def _column_positions(
    sheet: Sheet, header: Row, sample_column: str | None, is_one_of_many: bool
) -> dict[str, int]:
    """The position in the file of each of `_COLUMNS` that it has."""
    keys = [key(cell) for cell in header.cells]
    positions = {}
    for column, patterns in _COLUMNS.items():
        matches = (
            i for p in patterns.split() for i, name in enumerate(keys) if re.fullmatch(p, name)
        )
        if (position := next(matches, None)) is not None:
            positions[column] = position
    if sample_column:
        if key(sample_column) not in keys:
            raise ComiError(
                f"--sample-column: {sheet.name} has no column {sample_column!r}. It has "
                f"{listed(header.cells, 40)}."
            )
        positions["id"] = keys.index(key(sample_column))
    if "effect" not in positions:
        # A column of classes shows by its words, whatever it is called.
        body = (enumerate(row.cells) for row in sheet.below(header))
        counts = Counter(i for row in body for i, cell in row if _CLASS_WORDS.search(cell[:40]))
        if counts:
            positions["effect"] = counts.most_common(1)[0][0]
    if not {"gene", "entrez_id"} & positions.keys():
        raise ComiError(
            f"{sheet.name} has no column Hugo_Symbol, so it is no MAF file. It has "
            f"{listed(header.cells)}."
        )
    if "id" not in positions and not is_one_of_many:
        raise ComiError(
            f"{sheet.name} has no column Tumor_Sample_Barcode. Name the column of samples with "
            f"--sample-column, or give a folder of one file each. It has {listed(header.cells)}."
        )
    return positions


def _rows(sheet: Sheet, header: Row, positions: dict[str, int]) -> Iterator[list[str]]:
    """Yield each row's cells at these positions. A file may have a hundred others, which are
    skipped."""
    width = len(header.cells)
    sample = positions.get("id")
    needed = max(positions.get(name, 0) for name in ("gene", "id"))
    # ANNOVAR goes on with the VCF's columns, under the one name Otherinfo.
    may_be_wider = key(header.cells[-1]) == "otherinfo"
    names = [header.cells[position] for position in positions.values()]
    for line, text in sheet.lines(after=header.line):
        cells = sheet.split(text)
        is_regular = len(cells) == width and cells[0][:1].isalnum() and cells[needed].strip()
        if not is_regular:
            cells = clean_cells(cells)
            if not any(cells) or Row(line, cells).is_comment or is_remark(cells, width):
                continue
            if (filled_width(cells) > width and not may_be_wider) or len(cells) <= needed:
                raise wrong_width(sheet, line, len(cells), header.cells)
            cells += [""] * (width - len(cells))
        if sample is not None and not cells[sample].strip():
            if is_totals_or_units(cells[0], "0"):
                continue
            raise ComiError(f"{sheet.name}, line {line}: the mutation has no sample.")
        if (picked := clean_cells([cells[position] for position in positions.values()])) != names:
            yield picked
