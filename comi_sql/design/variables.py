"""Variables: any value that a sample has, be it a column, a gene or a field of the user's own."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import ComiError, choices
from ..study.snapshot import EXPRESSION
from ..study.tables import STEPS
from ..udfs.core.arrays import Block, Floats, Ints, Labels, labels_of
from . import rules
from .assay import Assay
from .choice import Choice
from .gene_names import NoGeneError
from .lacking import UnknownError

_IDS = ("cohort", "patient", "sample")
_SIDES = ("low", "high")
GENOTYPES = ("wild type", "mutant")
_NUMBERED = r"(_?(id|no|number|code))?_?$"
BATCH = re.compile(f"batch{_NUMBERED}")
_CODES = re.compile(
    f"(batch|(^|_)(plate|site|center|centre|hospital|lab|cluster|subtype)){_NUMBERED}"
)
_OUTCOME_OR_DATE = re.compile(
    r"(^|_)(os|dss|dfs|dfi|pfs|pfi|rfs|efs|event|date|dead|died|alive)(_|$)"
    r"|^(time|days?|months|year)(_|$)"
    r"|vital|death|surviv|censor|follow|outcome|progression|relapse|recurrence"
    r"|(tumor|cancer)_status"
)


@dataclass(frozen=True)
class Variable:
    """A value for each of a cohort's samples; NaN where it has none.

    A category has only `labels`, and a gene only `numbers`, in its `assay`'s unit. A numeric column
    has both, and so have a mutation and a step of copy number. `feature` is the name in the assay.
    """

    name: str
    labels: Labels | None = None
    numbers: Floats | None = None
    assay: Assay | None = None
    feature: str = ""

    @property
    def is_mutation(self) -> bool:
        return bool(self.assay and self.assay.is_mutation)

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

    def cut(self, split: str | float | None, among: Ints) -> Labels:
        """'low' and 'high', at a cut that these samples give."""
        if split in ("best", "mode"):
            raise rules.broken("split", "'median', 'quartile' or a number here", split)
        if self.is_mutation and self.labels:
            return self.labels
        x = self.values
        known = x[among][~np.isnan(x[among])]
        if not isinstance(split, str | None):
            low = high = split
        elif len(known) == 0 or (self.labels and len(set(known.tolist())) == 2):
            low = high = known.min(initial=math.inf)
        else:
            low, high = np.quantile(known, (0.25, 0.75) if split == "quartile" else (0.5, 0.5))
        return Labels(np.select([x > high, x <= low], [1, 0], np.nan), _SIDES)


def find_variable(choice: Choice, name: str | None, *, gene_first: bool = False) -> Variable:
    """`factor(...)` around the name is passed over.

    Where a name could be a column or a gene, only a gene's own symbol counts as the gene: RACE and
    SEX are aliases too.
    """
    if isinstance(name, list):
        raise rules.broken("gene_name", "one name here", name)
    name = re.sub(r"(?is)^factor\((.*)\)$", r"\1", name) if name else name
    columns, assay = column_names(choice), choice.assay
    if name is None:
        raise NoGeneError(name, assay.genes)
    is_column = name.lower() in (*columns, "patient")
    if is_column and name.lower() in choice["variables"]:
        return find_column(choice, name)
    prefix, _, rest = name.partition(":")
    if rest and not is_column and not assay.genes.has(name):
        if prefix.lower() == "column":
            return find_column(choice, rest)
        other = choice.cohort.assay(EXPRESSION if prefix.lower() == "gene" else prefix)
        found = _feature(other, rest)
        is_own = other is assay and other.name == EXPRESSION
        return found if is_own else replace(found, name=f"{other.name}:{found.name}")
    if not gene_first:
        return (
            _feature(assay, name)
            if not is_column and assay.genes.has(name)
            else find_column(choice, name)
        )
    if is_column and (assay.genes.find([name])[0] or "").lower() != name.lower():
        return find_column(choice, name)
    return _feature(assay, name, columns)


def find_variables(choice: Choice, names: list[str]) -> list[Variable]:
    """Each once. Genes under their own names are read together, which is much quicker."""
    assay, columns = choice.assay, column_names(choice)
    genes = [
        name
        for name, gene in zip(names, assay.genes.find(names), strict=True)
        if gene == name and name.lower() not in columns
    ]
    read = {
        gene: _measured(assay, gene, values)
        for gene, values in zip(genes, assay.read(genes), strict=True)
    }
    found = (read.get(name) or find_variable(choice, name, gene_first=True) for name in names)
    return list({(own.feature or own.name, own.assay): own for own in found}.values())


def mode_names(count: int) -> list[str]:
    middle = ["middle"] if count == 3 else [f"middle {k}" for k in range(1, count - 1)]
    return [_SIDES[0], *middle, _SIDES[1]]


def is_factor(given: str) -> bool:
    return given.lower().startswith("factor(")


def is_category(variable: Variable, given: str) -> bool:
    """Whether it is text, or numbers that the user or its name says are labels."""
    is_code = _CODES.search(plain_name(variable.name)) or is_factor(given) or variable.is_mutation
    return variable.numbers is None or bool(is_code and variable.labels)


def is_outcome(column: str) -> bool:
    """Outcomes and dates describe what came after the sample, so they cannot explain it."""
    return bool(_OUTCOME_OR_DATE.search(plain_name(column)))


def unused_split(choice: Choice) -> ComiError:
    return ComiError(f"split is {choice['split']!r}, but there is no number here for it to cut.")


def plain_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name)


def column_names(choice: Choice) -> list[str]:
    own = [name for name in choice["variables"] if name not in _IDS]
    return list(dict.fromkeys([*own, *choice.cohort.column_names]))


def folded(labels: Labels) -> Labels:
    """In lower case and in order, so that values that differ only in their case are one."""
    which, names = labels_of([*(name.lower() for name in labels.names), None])
    return Labels(which[np.fmax(labels.codes, -1).astype(int)], names)


def spelled_alike(labels: Labels) -> Labels:
    """As `folded`, where each value keeps its first spelling."""
    codes, names = folded(labels)
    spelling = {name.lower(): name for name in reversed(labels.names)}
    return Labels(codes, [spelling[name] for name in names])


def _feature(assay: Assay, name: str, columns: list[str] | None = None) -> Variable:
    (gene,) = assay.genes.find([name])
    if gene is None:
        raise NoGeneError(name, assay.genes, columns or ())
    return _measured(assay, gene, assay.read([gene])[0])


def _measured(assay: Assay, gene: str, values: Block) -> Variable:
    numbers, labels = values.astype(float), None
    if assay.is_mutation:
        labels = Labels(numbers, GENOTYPES)
    elif assay.facts["unit"] == STEPS:
        labels = Labels(numbers + 2, ["-2", "-1", "0", "1", "2"])
    return Variable(gene, labels, numbers, assay, gene)


def find_column(choice: Choice, given: str) -> Variable:
    name, names = given.lower(), column_names(choice)
    if name == "patient":
        return Variable(name, labels_of(choice.cohort.samples[name].tolist()))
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
    kind, given, values = key_of(choice), choice["variables"][name], []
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


def key_of(choice: Choice) -> str:
    return "sample" if "sample" in choice["variables"] else "patient"


def _own_rows(choice: Choice) -> list[list[int]]:
    """For each sample, its rows of `variables`: those of its id, and those with no sample's id that
    have its patient's. An id's letter case counts only where the cohort has that spelling."""
    fields, cohort = choice["variables"], choice.cohort
    found: list[list[int]] = [[] for _ in cohort.samples["sample"]]
    rows = range(len(fields[key_of(choice)]))
    left = [i for i in rows if "cohort" not in fields or _id(fields["cohort"][i]) == cohort.name]
    for kind in (kind for kind in ("sample", "patient") if kind in fields):
        ids = {row: _id(fields[kind][row]) for row in left if fields[kind][row] is not None}
        if "cohort" not in fields and choice.is_among_many:
            choice.study.refuse_shared(kind, ids.values(), "with a field 'cohort' in variables")
        exact, loose = defaultdict(list), defaultdict(list)
        for place, own in enumerate(cohort.samples[kind]):
            exact[own].append(place)
            loose[own.lower()].append(place)
        for row, given in ids.items():
            own = given if given in exact else given.removeprefix(f"{cohort.name}/")
            for place in exact.get(own) or loose[own.lower()]:
                found[place].append(row)
        left = [row for row in left if row not in ids]
    if not any(found):
        kind = key_of(choice)
        raise UnknownError(
            f"No row of variables is of a {kind} in cohort {cohort.name!r}. The first is of "
            f"{fields[kind][0]!r}, and the cohort's ids are like {cohort.samples[kind][0]!r}."
        )
    return found


def _id(value: object) -> str:
    return rules.as_text(value).strip()


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, list | dict) or value in (math.inf, -math.inf):
        raise rules.broken(f"The field {name!r} of variables", "text or a finite number", value)
    if isinstance(value, str):
        return value.strip() or None
    return None if value != value else value
