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
    parsed = read_gene_sets(Path(gene_sets))
    if not parsed.sets:
        raise ComiError(f"{Path(gene_sets).name} has no gene.")
    links = sorted(read_hierarchy(list(map(Path, hierarchy)), parsed.set_ids)) if hierarchy else []
    if hierarchy and not links:
        raise ComiError(
            f"--hierarchy names none of the gene sets, such as {listed(parsed.sets, 2)}."
        )
    genes = _gene_columns(parsed.genes)
    *_, symbol_keys, id_keys = genes
    count = len({gene_id or symbol for gene_id, symbol in zip(id_keys, symbol_keys, strict=True)})
    lines = [f"Collection {name}: {len(parsed.sets):,} gene sets, {count:,} genes"]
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
        subject = f"With {parsed.name}, the study"
        check_size(subject, len(sizes) + len(parsed.sets), sum(sizes) + len(parsed.gene_numbers))
        _rewrite(draft, "gene_sets", name, _members(name, parsed, genes))
        levels = zip(*((name, *link) for link in links), strict=True)
        _rewrite(
            draft, "hierarchy", name, [list(map(_dictionary_encoded, levels))] if links else []
        )
        for cohort in draft.cohorts:
            if not any(draft.damage(table, cohort) for table in ("assays", "genes")):
                lines.append(_match_summary(draft, cohort, id_keys, symbol_keys))
    return "\n".join([*lines, *(f"  {text}" for text in [*parsed.notes, *dropped])])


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


def _match_summary(draft: Snapshot, cohort: str, id_keys: _Cells, symbol_keys: _Cells) -> str:
    """A line that says how many of the genes a cohort has. An id goes before a symbol."""
    names = GeneNames(partial(draft.table, "genes", cohort), EXPRESSION)
    pairs = zip(names.measured(id_keys), names.measured(symbol_keys), strict=True)
    matched = len({by_id or by_symbol for by_id, by_symbol in pairs} - {None})
    advice = "" if matched else ". If it has only ids, import it with --genes"
    return f"  {matched:,} genes match in {cohort}{advice}"


def _gene_columns(genes: Iterable[str]) -> list[_Cells]:
    """Split each gene's tab-joined names into the columns gene, gene_id, symbol_key and id_key."""
    rows = []
    for gene in genes:
        symbol = gene_id = None
        for name in reversed(gene.split("\t")):
            if ensembl_id(name) or entrez_id(name):
                gene_id = name
            else:
                symbol = name
        symbol_key = symbol and symbol.upper()
        id_key = gene_id and key_of(ensembl_id(gene_id) or entrez_id(gene_id) or gene_id)
        rows.append((symbol or gene_id, gene_id, symbol_key, id_key))
    return list(map(list, zip(*rows, strict=True)))


def _dictionary_encoded(cells: Sequence[str | None]) -> pa.Array:
    return to_arrow(list(cells), pa.string()).dictionary_encode()


def _members(collection: str, parsed: GeneSets, genes: list[_Cells]) -> Iterator[list[pa.Array]]:
    """The columns of the stored table `gene_sets`, a row group at a time.

    A gene that a set lists twice is stored once.
    """
    names = list(parsed.sets)
    set_columns = [
        _dictionary_encoded([collection] * len(names)),
        _dictionary_encoded(names),
        _dictionary_encoded([parsed.set_ids[name] for name in names]),
    ]
    gene_columns = list(map(_dictionary_encoded, genes))
    set_numbers = np.frombuffer(parsed.set_numbers, np.intc)
    gene_numbers = np.frombuffer(parsed.gene_numbers, np.intc)
    pairs = set_numbers.astype(np.int64) * len(parsed.genes) + gene_numbers
    distinct = np.sort(np.unique(pairs, return_index=True)[1])
    for start in range(0, len(distinct), _ROWS_PER_GROUP):
        rows = distinct[start : start + _ROWS_PER_GROUP]
        set_of_row = to_arrow(set_numbers[rows], pa.int32())
        gene_of_row = to_arrow(gene_numbers[rows], pa.int32())
        yield [
            *(column.take(set_of_row) for column in set_columns),
            *(column.take(gene_of_row) for column in gene_columns),
        ]


def _batches(snapshot: Snapshot, table: str, *columns: str) -> Iterator[pa.RecordBatch]:
    """A stored table's rows in batches. The file is read at once, so it may then be replaced."""
    if not snapshot.damage(table) and not snapshot.file(table).exists():
        return iter(())
    names = list(columns or STUDY_SCHEMAS[table].names)
    file = pq.ParquetFile(pa.BufferReader(snapshot.read(table)))
    batches: Iterator[pa.RecordBatch] = file.iter_batches(_ROWS_PER_GROUP, columns=names)
    return batches


def _stored_sets(snapshot: Snapshot) -> dict[str, Counter[str]]:
    """The number of members of each stored gene set, by collection."""
    sizes = defaultdict[str, Counter[str]](Counter)
    for batch in _batches(snapshot, "gene_sets", "collection", "gene_set"):
        for collection, name, size in pl.DataFrame(batch).group_by(pl.all()).len().iter_rows():
            sizes[collection][name] += size
    return dict(sizes)


def _rewrite(
    draft: Snapshot, table: str, collection: str, row_groups: Iterable[list[pa.Array]]
) -> None:
    """Write a study-wide table again, with a collection's rows replaced by `row_groups`."""
    stored_batches = _batches(draft, table)
    names = STUDY_SCHEMAS[table].names
    schema = pa.schema(dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())))
    with (
        draft.vacate(table).open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd", store_schema=False) as out,
    ):
        for batch in stored_batches:
            others = batch.filter(pc.not_equal(batch["collection"], collection))
            out.write_table(
                pa.table([c.cast(pa.string()).dictionary_encode() for c in others.columns], names)
            )
        for columns in row_groups:
            out.write_table(pa.table(columns, names))


def _drop_scores(draft: Snapshot, collection: str, sets: Iterable[str]) -> list[str]:
    """Remove the assays that hold scores of a collection's old sets. Returns a note for each."""
    dropped = set()
    names = set(sets)
    for cohort in draft.cohorts:
        for assay in draft.assays(cohort):
            if draft.damage("assays", cohort, assay) or draft.damage("genes", cohort, assay):
                continue
            (facts,) = draft.table("assays", cohort, assay=assay).to_pylist()
            if facts["unit"] != SCORE:
                continue
            # Format 3 did not store the collection, but the scores have its sets' names.
            features = draft.table("genes", cohort, "gene_id", assay=assay)["gene_id"].to_pylist()
            has_its_sets = facts.get("collection") is None and names.issuperset(features)
            if has_its_sets or facts.get("collection") == collection:
                draft.remove_assay(cohort, assay)
                dropped.add(assay)
    return [
        f"The assay {assay!r} had scores of the earlier sets, and was removed. "
        "comi-sql score makes it again."
        for assay in sorted(dropped)
    ]
