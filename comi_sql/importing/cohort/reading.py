"""Reading an import's expression and tables, and which table describes its samples."""

from collections.abc import Iterator
from pathlib import Path

from ...errors import ComiError, listed
from .. import ids
from ..readers.clinical import read_clinical_table
from ..readers.expression import read_expression
from ..readers.gct import read_classes
from ..readers.gdc import is_sample_sheet
from ..readers.gdc_clinical import is_empty, with_last_visits
from ..readers.matrix import Expression
from ..readers.single_cells import check_bulk
from ..readers.source import Source, name_of
from ..readers.table import Table
from .options import Options, as_list
from .qpcr import holds_cycles, with_wells_averaged
from .samples import patient_id_column, sample_id_column, with_columns_of
from .sources import Sources, id_names


def read_cohort(
    sources: Sources, scratch: Path, options: Options
) -> tuple[Expression, Table | None, list[Table]]:
    """Read the expression, the sample table and the clinical tables, starting with the small
    ones."""
    classes = [source for source in sources["samples"] if name_of(source).endswith(".cls")]
    tables = read_tables(sources["clinical"], options)
    table = next(iter(read_tables([] if classes else sources["samples"], options)), None)
    id_columns = (
        each.columns[name]
        for each in filter(None, [table, *tables])
        for name in each.matching((*ids.SAMPLE_KEYS, *ids.PATIENT_KEYS))
    )
    request = options.request(
        scratch,
        sample_table=table,
        known_ids=frozenset().union(*id_columns),
        named_columns=tuple(name for _, name in _named_columns(options)),
        tx2gene=next(iter(sources["tx2gene"]), None),
    )
    if table and options.sample_column:
        table.require(options.sample_column, "--sample-column")
    expression = read_expression(sources["expression"][0], request)
    if holds_cycles(expression, options):
        expression = with_wells_averaged(expression)
    elif not options.bulk:
        check_bulk(expression)
    if classes:
        table = read_classes(classes[0], expression.samples)
    embedded = expression.sample_table
    # Beside the user's sample table, the one that came with the expression only adds columns.
    if embedded and table and not is_sample_sheet(table):
        expression.clinical_tables.append(embedded)
        table = with_columns_of(
            table, embedded, list(embedded.columns), expression.samples, options
        )
    elif (
        embedded
        and not table
        and (linking := clinical_as_sample_table(expression.samples, tables, options))
    ):
        names = patient_id_column(linking, options), linking.named(options.state_column or "state")
        table = with_columns_of(
            embedded, linking, list(filter(None, names)), expression.samples, options
        )
    else:
        table = embedded or table
    tables = expression.clinical_tables + tables
    if table and (name := options.state_column) and not table.named(name):
        for other in tables:
            if column := other.named(name):
                table = with_columns_of(table, other, [column], expression.samples, options)
    return expression, table, tables


def read_tables(sources: list[Source], options: Options) -> list[Table]:
    filled = (source for source in sources if not is_empty(source))
    return with_last_visits([read_clinical_table(source, id_names(options)) for source in filled])


def check_named_columns(tables: list[Table], options: Options) -> None:
    for option, name in _named_columns(options):
        if not any(table.named(name) for table in tables):
            columns = [column for table in tables for column in table.columns]
            raise ComiError(
                f"--{option.replace('_', '-')}: no sample or clinical table has a column "
                f"{name!r}. They have {listed(columns, 40)}."
            )


def clinical_as_sample_table(
    samples: list[str], tables: list[Table], options: Options
) -> Table | None:
    """The clinical table that can serve as the sample table, if barcodes do not give the states."""
    if all(map(ids.barcode, samples)) and not options.state_column:
        return None
    for table in tables:
        column = sample_id_column(table, samples, options)
        has_states = options.state_column and table.named(options.state_column)
        if has_states or (column and ids.match(samples, table.columns[column])):
            return table
    return None


def _named_columns(options: Options) -> Iterator[tuple[str, str]]:
    """Each option that names a column of a table, with that name."""
    for option in ("patient_column", "state_column", "time", "event", "start", "end"):
        yield from ((option, name) for name in as_list(getattr(options, option) or ()))
