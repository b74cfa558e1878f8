"""`comi-sql annotate`: adding a collection of gene sets to a study."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..design.gene_names import GeneNames, key_of
from ..errors import ComiError, listed
from ..numerics.arrow import to_arrow
from ..progress import note
from ..study.folder import StrPath
from ..study.snapshot import EXPRESSION, Snapshot
from ..study.tables import SCORE, STUDY_SCHEMAS
from . import studies
from .cohort.genes import ensembl_id, entrez_id
from .readers.gene_sets import GeneSets, check_size, read_gene_sets, stem
from .readers.hierarchy import read_hierarchy

_ROWS_PER_GROUP = 500_000
_Cells = list[str | None]


def annotate(
    study: StrPath,
    gene_sets: StrPath,
    *,
    hierarchy: Sequence[StrPath] = (),
    collection: str | None = None,
    replace: bool = False,
) -> str:
    """Add a file's gene sets as a collection, and return how they match each cohort."""
    name = collection or stem(Path(gene_sets))
    read = read_gene_sets(Path(gene_sets))
    if not read.sets:
        raise ComiError(f"{Path(gene_sets).name} has no gene.")
    links = sorted(read_hierarchy(list(map(Path, hierarchy)), read.set_ids)) if hierarchy else []
    if hierarchy and not links:
        raise ComiError(f"--hierarchy names none of the gene sets, such as {listed(read.sets, 2)}.")
    genes = _gene_columns(read.genes)
    keys = [genes[3], genes[2]]  # An id goes before a symbol.
    count = len({gene_id or symbol for gene_id, symbol in zip(*keys, strict=True)})
    lines = [f"Collection {name}: {len(read.sets):,} gene sets, {count:,} genes"]
    if links:
        lines.append(f"  {len({link[0] for link in links}):,} leaf pathways are in the hierarchy")

    with studies.change(study) as draft:
        if replace and any(map(draft.damage, STUDY_SCHEMAS)):
            note("The study's gene sets were damaged. Add its other collections again too.")
            draft.lost.pop(None, None)
            for table in STUDY_SCHEMAS:
                draft.vacate(table)
        stored = _stored_sets(draft)
        if name in stored and not replace:
            raise ComiError(
                f"The study already has a collection {name!r}. Name this one with --collection, "
                "or overwrite it with --replace."
            )
        dropped = _drop_scores(draft, name, stored.pop(name, Counter()))
        sizes = [size for sets in stored.values() for size in sets.values()]
        whole = f"With {read.name}, the study"
        check_size(whole, len(sizes) + len(read.sets), sum(sizes) + len(read.gene_numbers))
        _rewrite(draft, "gene_sets", name, _members(name, read, genes))
        levels = zip(*((name, *link) for link in links), strict=True)
        _rewrite(draft, "hierarchy", name, [list(map(_coded, levels))] if links else [])
        for cohort in draft.cohorts:
            if not any(draft.damage(table, cohort) for table in ("assays", "genes")):
                names = GeneNames(partial(draft.table, "genes", cohort), EXPRESSION)
                pairs = zip(*map(names.measured, keys), strict=True)
                matched = len({by_id or by_symbol for by_id, by_symbol in pairs} - {None})
                advice = "" if matched else ". If it has only ids, import it with --genes"
                lines.append(f"  {matched:,} genes match in {cohort}{advice}")
    return "\n".join([*lines, *(f"  {text}" for text in [*read.notes, *dropped])])


def remove_collection(study: StrPath, collection: str) -> None:
    with studies.change(study) as draft:
        if collection not in (stored := _stored_sets(draft)):
            raise ComiError(
                f"There is no collection {collection!r}. They are: {listed(sorted(stored))}."
            )
        dropped = _drop_scores(draft, collection, stored[collection])
        for table in STUDY_SCHEMAS:
            _rewrite(draft, table, collection, [])
    for text in dropped:
        note(text)


def _gene_columns(genes: Iterable[str]) -> list[_Cells]:
    """The stored columns gene, gene_id, symbol_key and id_key of each distinct gene's names."""
    rows = []
    for gene in genes:
        symbol = gene_id = None
        for name in reversed(gene.split("\t")):
            if ensembl_id(name) or entrez_id(name):
                gene_id = name
            else:
                symbol = name
        symbol_key = symbol and symbol.upper()
        id_key = gene_id and key_of(ensembl_id(gene_id) or gene_id)
        rows.append((symbol or gene_id, gene_id, symbol_key, id_key))
    return list(map(list, zip(*rows, strict=True)))


def _coded(cells: Sequence[str | None]) -> pa.Array:
    return to_arrow(list(cells), pa.string()).dictionary_encode()


def _members(collection: str, read: GeneSets, genes: list[_Cells]) -> Iterator[list[pa.Array]]:
    """The stored columns, a row group at a time. A gene that a set lists twice counts once."""
    names = list(read.sets)
    of_sets: list[Sequence[str | None]] = [
        [collection] * len(names),
        names,
        [read.set_ids[name] for name in names],
    ]
    sides = [
        (list(map(_coded, of_sets)), np.frombuffer(read.set_numbers, np.intc)),
        (list(map(_coded, genes)), np.frombuffer(read.gene_numbers, np.intc)),
    ]
    pairs = sides[0][1].astype(np.int64) * len(read.genes) + sides[1][1]
    firsts = np.sort(np.unique(pairs, return_index=True)[1])
    for start in range(0, len(firsts), _ROWS_PER_GROUP):
        rows = firsts[start : start + _ROWS_PER_GROUP]
        places = [(columns, to_arrow(numbers[rows], pa.int32())) for columns, numbers in sides]
        yield [column.take(taken) for columns, taken in places for column in columns]


def _batches(snapshot: Snapshot, table: str, *columns: str) -> Iterator[pa.RecordBatch]:
    """The stored rows, some at a time. They are those of the file as it is at this call."""
    if not snapshot.damage(table) and not snapshot.file(table).exists():
        return iter(())
    names = list(columns or STUDY_SCHEMAS[table].names)
    file = pq.ParquetFile(pa.BufferReader(snapshot.read(table)))
    batches: Iterator[pa.RecordBatch] = file.iter_batches(_ROWS_PER_GROUP, columns=names)
    return batches


def _stored_sets(snapshot: Snapshot) -> dict[str, Counter[str]]:
    """By collection, each set's number of members."""
    found = defaultdict[str, Counter[str]](Counter)
    for batch in _batches(snapshot, "gene_sets", "collection", "gene_set"):
        for collection, name, size in pl.DataFrame(batch).group_by(pl.all()).len().iter_rows():
            found[collection][name] += size
    return dict(found)


def _rewrite(draft: Snapshot, table: str, collection: str, parts: Iterable[list[pa.Array]]) -> None:
    """Put these columns in the place of a collection's rows."""
    earlier, names = _batches(draft, table), STUDY_SCHEMAS[table].names
    schema = pa.schema(dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())))
    with (
        draft.vacate(table).open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd", store_schema=False) as out,
    ):
        for batch in earlier:
            others = batch.filter(pc.not_equal(batch["collection"], collection))
            out.write_table(
                pa.table([c.cast(pa.string()).dictionary_encode() for c in others.columns], names)
            )
        for columns in parts:
            out.write_table(pa.table(columns, names))


def _drop_scores(draft: Snapshot, collection: str, sets: Iterable[str]) -> list[str]:
    """Remove the assays that were scored from a collection's earlier sets, and say so."""
    dropped, names = set(), set(sets)
    for cohort in draft.cohorts:
        for assay in draft.assays(cohort):
            if draft.damage("assays", cohort, assay) or draft.damage("genes", cohort, assay):
                continue
            (facts,) = draft.table("assays", cohort, assay=assay).to_pylist()
            if facts["unit"] != SCORE:
                continue
            # Format 3 did not store the collection, but the scores have its sets' names.
            features = draft.table("genes", cohort, "gene_id", assay=assay)["gene_id"].to_pylist()
            is_its = facts.get("collection") is None and names.issuperset(features)
            if is_its or facts.get("collection") == collection:
                draft.remove_assay(cohort, assay)
                dropped.add(assay)
    return [
        f"The assay {assay!r} had scores of the earlier sets, and was removed. "
        "comi-sql score makes it again."
        for assay in sorted(dropped)
    ]
