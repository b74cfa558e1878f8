"""A table of transcripts and their genes, with or without a header, in any order of columns."""

import re
from collections import Counter
from typing import NamedTuple

from ...errors import ComiError
from .gene_ids import ENSEMBL, NAMING_KEYS, share_of_genes
from .numbers import is_missing
from .sheet import open_sheet
from .source import Source
from .table import key
from .worksheets import choose_sheet


class Gene(NamedTuple):
    id: str
    symbol: str


def read_transcripts(source: Source, transcripts: list[str]) -> dict[str, Gene]:
    """The gene of each transcript that is wanted, by the transcript's name without its version."""
    wanted = set(map(_unversioned, transcripts))
    with open_sheet(choose_sheet(source, lambda sheet: len(sheet.head[-1].cells) > 1)) as sheet:
        rows = [row.cells for row in sheet.rows()]
    step = len(rows) // 5000 + 1
    hits = Counter(i for r in rows[::step] for i, c in enumerate(r) if _unversioned(c) in wanted)
    if not hits:
        raise ComiError(
            f"{sheet.name} has none of the transcripts: the files have {transcripts[0]!r}, and it "
            f"has {rows[len(rows) // 2][0]!r}. Give --tx2gene the table of the same annotation."
        )
    ((transcript_column, _),) = hits.most_common(1)
    body = [
        row
        for row in rows
        if len(row) > transcript_column and _unversioned(row[transcript_column]) in wanted
    ]
    width = Counter(map(len, body)).most_common(1)[0][0]
    # R leaves the header one cell short.
    header = next((row for row in rows[:20] if NAMING_KEYS & set(map(key, row))), [])
    header = [""] * (width - len(header)) + header
    columns = {i: [r[i] if i < len(r) else "" for r in body] for i in range(width) if i not in hits}
    ids, symbols = _gene_columns(sheet.name, header, columns)

    # A symbol that was retyped, as myc beside MYC, would split its gene in two.
    present = set(ids)
    ids = [standard if (standard := name.upper().rstrip(".")) in present else name for name in ids]

    genes: dict[str, Gene] = {}
    for row, gene in zip(body, map(Gene, ids, symbols), strict=True):
        if is_missing(gene.id):
            continue
        transcript = row[transcript_column]
        if (known := genes.setdefault(_unversioned(transcript), gene)).id != gene.id:
            raise ComiError(
                f"{sheet.name} gives {transcript!r} two genes, {known.id!r} and {gene.id!r}."
            )
    # One symbol for each id, so that no gene is split in two.
    by_id = {gene.id: gene for gene in sorted(genes.values(), reverse=True)}
    return {name: by_id[gene.id] for name, gene in genes.items()}


def genes_of(transcripts: list[str], table: dict[str, Gene]) -> list[Gene | None]:
    return [table.get(_unversioned(name)) for name in transcripts]


def _unversioned(name: str) -> str:
    """A transcript without its version. Only Ensembl and RefSeq have one: MSTRG.1.2 is a name."""
    return re.sub(r"^(ENS[A-Z]*T\d+|[NX][MR]_\d+)\.\d+", r"\1", name.partition("|")[0])


def _gene_columns(
    name: str, header: list[str], columns: dict[int, list[str]]
) -> tuple[list[str], list[str]]:
    """The genes' ids, and their symbols or blanks."""
    filled = {i: cells for i, cells in columns.items() if any(cells)}
    ensembl = [i for i, cells in filled.items() if re.fullmatch(ENSEMBL, max(cells[:100]))]
    symbols = [i for i, c in filled.items() if i not in ensembl and share_of_genes(c) > 0.5]
    named = [i for i in filled if key(header[i]) in NAMING_KEYS]
    words = [i for i, cells in filled.items() if not cells[0].isdigit()]
    if not (likely := [*ensembl, *named, *symbols, *words, *filled]):
        raise ComiError(f"{name} needs two columns: the transcript, and its gene.")
    ids = filled[likely[0]]
    return ids, next((filled[i] for i in symbols if i != likely[0]), [""] * len(ids))
