"""`comi-sql annotate`: adding a collection of gene sets to a study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ..engine.connection import connect
from ..errors import ComiError, listed
from ..progress import note
from ..study import folder as studies
from ..study.snapshot import Snapshot
from ..study.tables import STUDY_SCHEMAS
from .cohort.genes import ensembl_id, entrez_id, match_key
from .readers.gene_sets import Member, read_gene_sets, stem
from .readers.hierarchy import read_hierarchy

_MATCHED = "SELECT count(DISTINCT gene) FROM gene_set_members WHERE collection = ? AND cohort = ?"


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
    members = read_gene_sets(Path(gene_sets))
    if not members:
        raise ComiError(f"{Path(gene_sets).name} has no gene.")
    sets = {member.gene_set: member.set_id for member in members}
    links = sorted(read_hierarchy(list(map(Path, hierarchy)), sets))
    if hierarchy and not links:
        raise ComiError(f"--hierarchy names none of the gene sets, such as {listed(sets, 2)}.")
    rows = list(dict.fromkeys(map(_row, members)))

    with studies.change(study) as draft:
        if replace and any(map(draft.damage, STUDY_SCHEMAS)):
            note("The study's gene sets were damaged. Add its other collections again too.")
            draft.lost.pop(None, None)
            for table in STUDY_SCHEMAS:
                draft.vacate(table)
        if name in _collections(draft) and not replace:
            raise ComiError(
                f"The study already has a collection {name!r}. Name this one with --collection, "
                "or overwrite it with --replace."
            )
        _rewrite(draft, name, {"gene_sets": rows, "hierarchy": links})

    genes = len({row[-1] or row[-2] for row in rows})
    lines = [f"Collection {name}: {len(sets):,} gene sets, {genes:,} genes"]
    if links:
        lines.append(f"  {len({link[0] for link in links}):,} leaf pathways are in the hierarchy")
    con = connect(study)
    for cohort in draft.cohorts:
        if not any(draft.damage(table, cohort) for table in ("assays", "genes")):
            ((matched,),) = con.execute(_MATCHED, [name, cohort]).fetchall()
            advice = "" if matched else ". If it has only ids, import it with --genes"
            lines.append(f"  {matched:,} genes match in {cohort}{advice}")
    return "\n".join(lines)


def remove_collection(study: studies.StrPath, collection: str) -> None:
    with studies.change(study) as draft:
        if collection not in (known := _collections(draft)):
            raise ComiError(f"There is no collection {collection!r}. They are: {listed(known)}.")
        _rewrite(draft, collection, dict.fromkeys(STUDY_SCHEMAS, ()))


def _row(member: Member) -> tuple[str | None, ...]:
    gene_id = next((name for name in member.names if ensembl_id(name) or entrez_id(name)), None)
    symbol = next(
        (name for name in member.names if not ensembl_id(name) and not entrez_id(name)), None
    )
    keys = (name and match_key(name) for name in (symbol, gene_id))
    return member.gene_set, member.set_id, symbol or gene_id, gene_id, *keys


def _read(snapshot: Snapshot, table: str) -> pl.DataFrame:
    if not snapshot.damage(table) and not snapshot.file(table).exists():
        return pl.DataFrame(schema=pl.Schema(STUDY_SCHEMAS[table]))
    return pl.read_parquet(snapshot.read(table))


def _collections(snapshot: Snapshot) -> list[str]:
    return sorted(_read(snapshot, "gene_sets")["collection"].unique())


def _rewrite(draft: Snapshot, name: str, tables: dict[str, Sequence[Any]]) -> None:
    for table, rows in tables.items():
        others = _read(draft, table).filter(pl.col("collection") != name)
        own = pl.DataFrame([(name, *row) for row in rows], schema=others.schema, orient="row")
        with draft.vacate(table).open("wb") as file:
            others.vstack(own).write_parquet(file)
