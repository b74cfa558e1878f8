"""`comi-sql gene`: one gene's page, with its figures, tables and methods beside it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...engine.reuse import connect_reusing
from ...errors import ComiError
from ...figures.pages.gene.rows import with_gene
from ...figures.pages.page import gene_page
from ...figures.pages.parts import file_name
from ...figures.pages.user_settings import page_context
from ...importing.studies import open_snapshot
from ...study.folder import StrPath
from ..output.workbook import write_tables
from .publishing import folder_for, publishing

_GENE_MARK = "gene: "


def gene_report(
    study: StrPath,
    gene: str,
    out: StrPath,
    *,
    cohorts: Sequence[str] | None = None,
    **settings: Any,
) -> Path:
    """Write a gene's page and return its path. The settings go to every analysis that takes them.

    The files are named after the gene, and replace those of its earlier page.
    """
    folder = folder_for(study, out)
    with connect_reusing(open_snapshot(study)) as con:
        context = with_gene(page_context(con, cohorts, settings), gene)
        page = gene_page(replace(context, formats=("svg", "png")))
    stem = file_name(context.gene) or "gene"
    files = {
        f"{stem}.html": "".join(page.html).encode(),
        f"{stem}-methods.txt": page.methods.text.encode(),
    }
    pictures = [picture for panel in page.panels for picture in panel.pictures]
    for number, picture in enumerate(pictures, 1):
        name = picture.name if f"{picture.name}.svg" not in files else f"{picture.name}-{number}"
        files |= {f"{name}.{form}": content for form, content in picture.files.items()}
    # The next page of this gene takes away those of this one's figures that it does not draw.
    listing = f".{stem}.files"
    earlier = []
    if (folder / listing).is_file():
        earlier = (folder / listing).read_text("utf-8").split("\n")
    # The listing starts with the gene, as names that differ only in punctuation share their files.
    mark = f"{_GENE_MARK}{context.gene}"
    if others := [line for line in earlier if line.startswith(_GENE_MARK) and line != mark]:
        raise ComiError(
            f"{folder / stem}.html is the page of {others[0].removeprefix(_GENE_MARK)!r}. Give "
            "--out another folder."
        )
    files[listing] = "\n".join([mark, *files]).encode()
    workbook = f"{stem}.xlsx"
    with publishing(folder, [*files, workbook]) as draft:
        for name, content in files.items():
            (draft / name).write_bytes(content)
        write_tables([table for panel in page.panels for table in panel.tables], draft / workbook)
    for name in set(earlier) - {mark, *files}:
        (folder / Path(name).name).unlink(missing_ok=True)
    return folder / f"{stem}.html"
