"""`comi-sql annotate`: adding a collection of gene sets to a study."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..design.gene_names import GeneNames
from ..errors import ComiError, listed
from ..progress import note
from ..study import folder as studies
from ..study.snapshot import EXPRESSION, Snapshot
from ..study.tables import SCORE, STUDY_SCHEMAS
from .cohort.genes import ensembl_id, entrez_id, match_key
from .readers.gene_sets import GeneSets, check_size, read_gene_sets, stem
from .readers.hierarchy import read_hierarchy

_ROWS_PER_GROUP = 500_000


def annotate(
    study: studies.StrPath,
    gene_sets: studies.StrPath,
    *,
    hierarchy: Sequence[studies.StrPath] = (),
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
    genes = _gene_table(read.genes)
    keys = [genes[column].to_pylist() for column in ("id_key", "symbol_key")]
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
        dropped = _drop_scores(draft, name, stored.pop(name, {}))
        sizes = [size for sets in stored.values() for size in sets.values()]
        whole = f"With {read.name}, the study"
        check_size(whole, len(sizes) + len(read.sets), sum(sizes) + len(read.gene_numbers))
        _rewrite(draft, "gene_sets", name, _members(name, read, genes))
        columns = STUDY_SCHEMAS["hierarchy"]
        rows = [dict(zip(columns.names, (name, *link), strict=True)) for link in links]
        _rewrite(draft, "hierarchy", name, [pa.Table.from_pylist(rows, columns)])
        for cohort in draft.cohorts:
            if not any(draft.damage(table, cohort) for table in ("assays", "genes")):
                names = GeneNames(partial(draft.table, "genes", cohort), EXPRESSION)
                pairs = zip(*map(names.measured, keys), strict=True)
                matched = len({by_id or by_symbol for by_id, by_symbol in pairs} - {None})
                advice = "" if matched else ". If it has only ids, import it with --genes"
                lines.append(f"  {matched:,} genes match in {cohort}{advice}")
    return "\n".join([*lines, *(f"  {text}" for text in [*read.notes, *dropped])])


def remove_collection(study: studies.StrPath, collection: str) -> None:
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


def _gene_table(genes: Iterable[str]) -> pa.Table:
    """The stored columns about each distinct gene, from its names."""
    rows = []
    for names in (gene.split("\t") for gene in genes):
        gene_id = next((name for name in names if ensembl_id(name) or entrez_id(name)), None)
        symbol = next((name for name in names if not (ensembl_id(name) or entrez_id(name))), None)
        rows.append((symbol or gene_id, gene_id, *(n and match_key(n) for n in (symbol, gene_id))))
    columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
    return pa.table(columns, ["gene", "gene_id", "symbol_key", "id_key"])


def _members(collection: str, read: GeneSets, genes: pa.Table) -> Iterator[pa.Table]:
    """The stored rows, a row group at a time. A gene that a set lists twice counts once."""
    names = list(read.sets)
    columns = [[collection] * len(names), names, [read.set_ids[name] for name in names]]
    sets = [pa.array(cells, pa.string()) for cells in columns]
    set_numbers, gene_numbers = (
        np.frombuffer(x, np.intc) for x in (read.set_numbers, read.gene_numbers)
    )
    pairs = set_numbers.astype(np.int64) * len(genes) + gene_numbers
    firsts = np.sort(np.unique(pairs, return_index=True)[1])
    for start in range(0, len(firsts), _ROWS_PER_GROUP):
        rows = firsts[start : start + _ROWS_PER_GROUP]
        parts = [
            *(column.take(set_numbers[rows]) for column in sets),
            *genes.take(gene_numbers[rows]).columns,
        ]
        yield pa.table(parts, schema=STUDY_SCHEMAS["gene_sets"])


def _batches(snapshot: Snapshot, table: str, *columns: str) -> Iterator[pa.Table]:
    """The stored rows, some at a time. They are those of the file as it is at this call."""
    if not snapshot.damage(table) and not snapshot.file(table).exists():
        return iter(())
    file = pq.ParquetFile(pa.BufferReader(snapshot.read(table)))
    batches = file.iter_batches(
        _ROWS_PER_GROUP, columns=list(columns or STUDY_SCHEMAS[table].names)
    )
    return (pa.table(batch) for batch in batches)


def _stored_sets(snapshot: Snapshot) -> dict[str, dict[str, int]]:
    """By collection, each set's number of members."""
    found: dict[str, dict[str, int]] = {}
    for batch in _batches(snapshot, "gene_sets", "collection", "gene_set"):
        counts = batch.group_by(["collection", "gene_set"]).aggregate([([], "count_all")])
        for row in counts.to_pylist():
            sizes = found.setdefault(row["collection"], {})
            sizes[row["gene_set"]] = sizes.get(row["gene_set"], 0) + row["count_all"]
    return found


def _rewrite(draft: Snapshot, table: str, collection: str, rows: Iterable[pa.Table]) -> None:
    """Put these rows in the place of a collection's."""
    earlier, schema = _batches(draft, table), STUDY_SCHEMAS[table]
    with (
        draft.vacate(table).open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd", store_schema=False) as out,
    ):
        for batch in earlier:
            out.write_table(batch.cast(schema).filter(pc.field("collection") != collection))
        for batch in rows:
            out.write_table(batch)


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
