"""The subsystems and systems above pathways: Reactome's two files, or one table as KEGG's."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...errors import ComiError
from .sheet import Row, open_sheet
from .table import filled_width, key

LEVELS = ("subsystem", "system")


def read_hierarchy(paths: list[Path], sets: dict[str, str | None]) -> set[tuple[str, str, str]]:
    """Read rows of (gene set, level, name of its ancestor at that level) for the leaf pathways.

    `sets` maps the collection's set names to their ids.
    """
    by_key = {key(i): name for name, i in sets.items() if i} | {key(name): name for name in sets}
    links: set[tuple[str, str, str]] = set()
    relations: list[tuple[str, str]] = []
    titles: dict[str, str] = {}
    for path in paths:
        with open_sheet(path) as sheet:
            rows = [row for row in sheet.rows() if not row.is_comment]
        if not rows:
            raise ComiError(f"{sheet.name} has only comments.")
        if all(row.cells[0].startswith("R-") for row in rows[1:]) and len(rows[-1].cells) > 1:
            pairs = [(row.cells[0], row.cells[1]) for row in rows if len(row.cells) > 1]
            if all(second.startswith("R-") for _, second in pairs[1:]):
                relations += pairs
                continue
            if not set(LEVELS) & set(map(key, rows[0].cells)):
                titles |= dict(pairs)
                continue
        links |= {(by_key[k], x, y) for k, x, y in _from_table(path, rows) if k in by_key}
    if bool(relations) != bool(titles):
        raise ComiError(
            "Reactome's hierarchy takes ReactomePathways.txt and ReactomePathwaysRelation.txt. "
            "Give --hierarchy once for each."
        )
    named = {i: by_key.get(key(i)) or by_key.get(key(title)) for i, title in titles.items()}
    return links | set(_from_tree(relations, titles, named))


def _from_table(path: Path, rows: list[Row]) -> Iterator[tuple[str, str, str]]:
    header = next((row for row in rows if set(LEVELS) & set(map(key, row.cells))), None)
    keys = list(map(key, header.cells)) if header else ["pathway", *LEVELS]
    if "pathway" not in keys or (header is None and filled_width(rows[0].cells) != len(keys)):
        raise ComiError(f"{path.name} needs the columns pathway, subsystem and system.")
    for row in rows:
        cells = dict(zip(keys, row.cells, strict=False))
        if header is None or row.line > header.line:
            yield from (
                (key(cells.get("pathway", "")), x, cells[x]) for x in LEVELS if cells.get(x)
            )


def _from_tree(
    relations: list[tuple[str, str]], titles: dict[str, str], named: dict[str, str | None]
) -> Iterator[tuple[str, str, str]]:
    """Walk Reactome's tree. A system is a root of it, and a subsystem is a root's child."""
    parents = defaultdict(set)
    for parent, child in relations:
        parents[child].add(parent)

    @functools.cache
    def ancestors(node: str) -> frozenset[str]:
        return frozenset(parents[node]).union(*map(ancestors, parents[node]))

    try:
        inner = frozenset[str]().union(*(ancestors(node) for node, name in named.items() if name))
    except RecursionError as error:
        raise ComiError("The hierarchy has a pathway that lies under itself.") from error
    for node, name in named.items():
        if not name or node in inner:
            continue
        for above in {node} | ancestors(node):
            if not parents[above]:
                yield name, "system", titles.get(above, above)
            elif any(not parents[parent] for parent in parents[above]):
                yield name, "subsystem", titles.get(above, above)
