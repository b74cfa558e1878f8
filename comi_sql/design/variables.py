"""Variables: any value that a sample has, be it a column, a gene or a field of the user's own."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import ComiError, choices
from ..udfs.core.arrays import Floats, Ints, Labels, labels_of
from . import rules
from .assay import Assay
from .choice import Choice
from .gene_names import NoGeneError
from .lacking import UnknownError

_IDS = ("cohort", "patient", "sample")
_SIDES = ("low", "high")
_CODES = re.compile(
    r"(^|_)(batch|plate|site|center|centre|hospital|lab|cluster|subtype)(_?(id|no|number|code))?$"
)


@dataclass(frozen=True)
class Variable:
    """A value for each of a cohort's samples; NaN where it has none.

    A category has only `labels`, a gene only `numbers`, in its `assay`'s unit, and a numeric
    column both.
    """

    name: str
    labels: Labels | None = None
    numbers: Floats | None = None
    assay: Assay | None = None

    @property
    def is_known(self) -> np.typing.NDArray[np.bool_]:
        return ~np.isnan(self.labels.codes if self.labels else self.values)

    @property
    def values(self) -> Floats:
        if self.numbers is None:
            raise ComiError(f"{self.name!r} is not a number, and a number is needed here.")
        return self.numbers

    @property
    def modelled(self) -> Floats:
        """The numbers as a model takes them: a gene's are its log2 values."""
        return self.assay.log2(self.values) if self.assay else self.values

    @property
    def is_continuous(self) -> bool:
        """Whether its values cannot be the names of groups."""
        return self.numbers is not None and (not self.labels or bool((self.numbers % 1 > 0).any()))

    def cut(self, split: str | float, among: Ints) -> Labels:
        """'low' and 'high', for these samples alone."""
        if split in ("best", "mode"):
            raise rules.broken("split", "'median', 'quartile' or a number here", split)
        codes, x = np.full(len(self.values), np.nan), self.values[among]
        known = x[~np.isnan(x)]
        if not isinstance(split, str):
            low = high = split
        elif len(known) == 0 or (self.labels and len(set(known.tolist())) == 2):
            low = high = known.min(initial=math.inf)
        else:
            low, high = np.quantile(known, (0.5, 0.5) if split == "median" else (0.25, 0.75))
        codes[among] = np.select([x > high, x <= low], [1, 0], np.nan)
        return Labels(codes, _SIDES)

    def groups(self, split: str | float, among: Ints) -> Labels:
        """The variable's own values or, if it is continuous, its two sides."""
        return self.cut(split, among) if self.is_continuous or not self.labels else self.labels


def find_variable(choice: Choice, name: str | None, *, gene_first: bool = False) -> Variable:
    """`factor(...)` around the name is passed over.

    Where a name could be a column or a gene, only a gene's own symbol counts as the gene: RACE and
    SEX are aliases too.
    """
    name = re.sub(r"(?is)^factor\((.*)\)$", r"\1", name) if name else name
    columns, assay = column_names(choice), choice.assay
    if name is None:
        raise NoGeneError(name, assay.genes)
    is_column = name.lower() in columns
    prefix, _, rest = name.partition(":")
    if rest and not is_column and not assay.genes.has(name):
        if prefix.lower() == "column":
            return _column(choice, rest)
        return _feature(assay if prefix.lower() == "gene" else choice.cohort.assay(prefix), rest)
    if not gene_first:
        return (
            _feature(assay, name)
            if not is_column and assay.genes.has(name)
            else _column(choice, name)
        )
    if is_column and (assay.genes.find([name])[0] or "").lower() != name.lower():
        return _column(choice, name)
    return _feature(assay, name, columns)


def is_category(variable: Variable, given: str) -> bool:
    """Whether it is text, or numbers that the user or its name says are labels."""
    is_code = not variable.assay and _CODES.search(plain_name(variable.name))
    return variable.numbers is None or bool(is_code) or given.lower().startswith("factor(")


def plain_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name)


def column_names(choice: Choice) -> list[str]:
    own = [name for name in choice["variables"] if name not in _IDS]
    return list(dict.fromkeys([*own, *choice.cohort.column_names]))


def folded(labels: Labels) -> Labels:
    """In lower case and in order, so that values that differ only in their case are one."""
    names, which = np.unique(
        np.array([name.lower() for name in labels.names], object), return_inverse=True
    )
    codes = np.append(which, np.nan)[np.nan_to_num(labels.codes, nan=-1).astype(int)]
    return Labels(codes, list(names))


def spelled_alike(labels: Labels) -> Labels:
    """As `folded`, where each value keeps its first spelling."""
    codes, names = folded(labels)
    spelling = {name.lower(): name for name in reversed(labels.names)}
    return Labels(codes, [spelling[name] for name in names])


def _feature(assay: Assay, name: str, columns: list[str] | None = None) -> Variable:
    (gene,) = assay.genes.find([name])
    if gene is None:
        raise NoGeneError(name, assay.genes, columns or ())
    return Variable(gene, numbers=assay.read([gene])[0].astype(float), assay=assay)


def _column(choice: Choice, given: str) -> Variable:
    name, names = given.lower(), column_names(choice)
    if name not in names:
        is_gene = choice.assay.genes.find([given])[0]
        raise UnknownError(
            f"Cohort {choice.cohort.name!r} has no column {given!r}. "
            + (f"For the gene, write 'gene:{is_gene}'. " if is_gene else "")
            + f"Its columns are: {choices(given, names)}."
        )
    if name in choice["variables"]:
        return _own(choice, name)
    if name == "state":
        return Variable(name, labels_of(choice.states.tolist()))
    variable = Variable(name, *choice.cohort.column(name))
    return replace(variable, numbers=None) if np.isnan(variable.values).all() else variable


def _own(choice: Choice, name: str) -> Variable:
    kind, given, values = _key_of(choice), choice["variables"][name], []
    for own, rows in zip(choice.cohort.samples[kind], choice.made(_own_rows), strict=True):
        found = {_cell(name, given[row]) for row in rows} - {None}
        if len(found) > 1:
            raise ComiError(
                f"variables gives {kind} {own!r} several values of {name!r}: "
                f"{choices('', sorted(map(rules.as_text, found)))}. Keep one row for each."
            )
        values.append(found.pop() if found else None)
    labels = labels_of([None if value is None else rules.as_text(value) for value in values])
    is_numeric = all(type(value) in (int, float) for value in values if value is not None)
    return Variable(name, labels, np.array(values, float) if is_numeric else None)


def _key_of(choice: Choice) -> str:
    return "sample" if "sample" in choice["variables"] else "patient"


def _own_rows(choice: Choice) -> list[list[int]]:
    """For each sample, its rows of `variables`."""
    fields, kind, cohort = choice["variables"], _key_of(choice), choice.cohort
    ids = [rules.as_text(own) for own in fields[kind]]
    if "cohort" not in fields and choice.is_among_many:
        choice.study.refuse_shared(kind, ids, "with a field 'cohort' in variables")
    rows: dict[str, list[int]] = {}
    for row, own in enumerate(ids):
        if "cohort" not in fields or rules.as_text(fields["cohort"][row]) == cohort.name:
            rows.setdefault(own, []).append(row)
    found = [rows.get(own) or rows.get(f"{cohort.name}/{own}", []) for own in cohort.samples[kind]]
    if not any(found):
        raise UnknownError(
            f"No row of variables is of a {kind} in cohort {cohort.name!r}. The first is of "
            f"{ids[0]!r}, and the cohort's ids are like {cohort.samples[kind][0]!r}."
        )
    return found


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, list | dict) or value in (math.inf, -math.inf):
        raise rules.broken(f"The field {name!r} of variables", "text or a finite number", value)
    if isinstance(value, str):
        return value.strip() or None
    return None if value != value else value
