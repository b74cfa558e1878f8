"""Variables: any value that a sample has, be it a column, a gene or a field of the user's own."""

import functools
import math
import re
from dataclasses import dataclass, replace

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Block, Flags, Floats, Ints, Labels, labels_of
from ..study.snapshot import EXPRESSION
from ..study.tables import STEPS
from . import rules
from .assay import Assay
from .cohort import Cohort
from .cohort_errors import UnknownError
from .column_names import is_code_name, is_quantity_name
from .gene_names import NoGeneError
from .request import CohortRequest
from .user_variables import user_variable

_IDS = ("cohort", "patient", "sample")
LOW_AND_HIGH = ("low", "high")
GENOTYPES = ("wild type", "mutant")
_MOST_CODES = 10
# A cohort whose sample ids are of several of these has a column that says which each is from.
ID_SOURCE = "id_source"
_SOURCES = {
    "TCGA": r"TCGA[-._]",
    "GTEx": r"GTEX[-._]",
    "TARGET": r"TARGET[-._]",
    "CPTAC": r"C3[LN][-._]\d",
    "DepMap": r"ACH[-._]\d",
    "GEO": r"GSM\d",
    "SRA": r"[SED]R[RXS]\d",
}
_SOURCE = re.compile("|".join(f"(?P<{name}>{start})" for name, start in _SOURCES.items()), re.I)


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
    def is_known(self) -> Flags:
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

    @property
    def is_code(self) -> bool:
        """Whether it is a column of numbers that only label groups: two values, a few whole
        numbers, or 1, 2, 3 and so on with as many samples each, as pairs are numbered."""
        if self.assay or not self.labels or self.numbers is None:
            return False
        values, counts = np.unique(self.numbers[self.is_known], return_counts=True)
        if len(values) == 2:
            return True
        if self.is_continuous or is_quantity_name(self.name) or 2 * len(values) > counts.sum():
            return False
        is_numbering = len(values) > 2 and (np.diff(values) == 1).all() and np.ptp(counts) == 0
        return 2 < len(values) <= _MOST_CODES or bool(is_numbering)

    def cut(self, split: str | float | None, among: Ints) -> Labels:
        """'low' and 'high', at a cut that these samples give. Where the median or the quartile is
        the highest value, the cut is below it, so that it leaves two sides."""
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
            if known.min() < high == known.max():
                high = known[known < high].max()
                low = min(low, high)
        return Labels(np.select([x > high, x <= low], [1, 0], np.nan), LOW_AND_HIGH)


def find_variable(
    request: CohortRequest, name: str | None, *, gene_first: bool = False
) -> Variable:
    """`factor(...)` around the name is passed over, and `linear(...)` leaves only its numbers.

    Where a name could be a column or a gene, only a gene's own symbol counts as the gene: RACE and
    SEX are aliases too.
    """
    if isinstance(name, list):
        raise rules.broken("gene_name", "one name here", name)
    if name and (linear := re.fullmatch(r"(?is)linear\((.*)\)", name)):
        variable = find_variable(request, linear[1], gene_first=gene_first)
        return (
            variable
            if variable.is_mutation
            else replace(variable, labels=None, numbers=variable.values)
        )
    name = re.sub(r"(?is)^factor\((.*)\)$", r"\1", name) if name else name
    columns, assay = column_names(request), request.assay
    if name is None:
        raise NoGeneError(name, assay.genes)
    is_column = name.lower() in (*columns, "patient")
    if is_column and name.lower() in request["variables"]:
        return find_column(request, name)
    prefix, _, rest = name.partition(":")
    if rest and not is_column and not assay.genes.has(name):
        if prefix.lower() == "column":
            return find_column(request, rest)
        other = request.cohort.assay(EXPRESSION if prefix.lower() == "gene" else prefix)
        found = _feature(other, rest)
        is_own = other is assay and other.name == EXPRESSION
        return found if is_own else replace(found, name=f"{other.name}:{found.name}")
    if not gene_first:
        return (
            _feature(assay, name)
            if not is_column and assay.genes.has(name)
            else find_column(request, name)
        )
    if is_column and (assay.genes.find([name])[0] or "").lower() != name.lower():
        return find_column(request, name)
    return _feature(assay, name, columns)


def find_variables(request: CohortRequest, names: list[str]) -> list[Variable]:
    """Each once. Genes under their own names are read together, which is much quicker."""
    assay, columns = request.assay, column_names(request)
    genes = [
        name
        for name, gene in zip(names, assay.genes.find(names), strict=True)
        if gene == name and name.lower() not in columns
    ]
    read = {
        gene: _measured(assay, gene, values)
        for gene, values in zip(genes, assay.values.read(genes), strict=True)
    }
    found = (read.get(name) or find_variable(request, name, gene_first=True) for name in names)
    return list({(own.feature or own.name, own.assay): own for own in found}.values())


def mode_names(count: int) -> list[str]:
    middle = ["middle"] if count == 3 else [f"middle {k}" for k in range(1, count - 1)]
    return [LOW_AND_HIGH[0], *middle, LOW_AND_HIGH[1]]


def is_factor(given: str) -> bool:
    return given.lower().startswith("factor(")


def is_category(variable: Variable, given: str, is_split: bool = False) -> bool:
    """Whether it is text, or numbers that are labels: by the user's word, by its name, or by its
    values unless the user asks for them to be cut (`is_split`)."""
    if variable.numbers is None:
        return True
    is_named = not variable.assay and not variable.is_continuous and is_code_name(variable.name)
    is_label = is_named or is_factor(given) or variable.is_mutation
    return bool(variable.labels and (is_label or (variable.is_code and not is_split)))


def unused_split(request: CohortRequest) -> ComiError:
    return ComiError(f"split is {request['split']!r}, but there is no number here for it to cut.")


def adjusted_for_itself(name: str) -> ComiError:
    return ComiError(
        f"{name!r} cannot be adjusted for itself. Leave it out of adjust_for or, if it was taken "
        "for a batch, give batch := []."
    )


def column_names(request: CohortRequest) -> list[str]:
    given = [name for name in request["variables"] if name not in _IDS]
    derived = [ID_SOURCE] if len(_id_sources(request.cohort).names) > 1 else []
    return list(dict.fromkeys([*given, *request.cohort.column_names, *derived]))


def _id_sources(cohort: Cohort) -> Labels:
    return _sources_of(tuple(cohort.samples["sample"]))


@functools.lru_cache(maxsize=64)
def _sources_of(sample_ids: tuple[str, ...]) -> Labels:
    matches = map(_SOURCE.match, sample_ids)
    return labels_of([match.lastgroup if match else "other" for match in matches])


def lower_case_levels(labels: Labels) -> Labels:
    """In lower case and in order, so that values that differ only in their case are one."""
    which, names = labels_of([*(name.lower() for name in labels.names), None])
    return Labels(which[np.fmax(labels.codes, -1).astype(int)], names)


def merge_spellings(labels: Labels) -> Labels:
    """As `folded`, where each value keeps its first spelling."""
    codes, names = lower_case_levels(labels)
    spelling = {name.lower(): name for name in reversed(labels.names)}
    return Labels(codes, [spelling[name] for name in names])


def _feature(assay: Assay, name: str, columns: list[str] | None = None) -> Variable:
    (gene,) = assay.genes.find([name])
    if gene is None:
        raise NoGeneError(name, assay.genes, columns or ())
    return _measured(assay, gene, assay.values.read([gene])[0])


def _measured(assay: Assay, gene: str, values: Block) -> Variable:
    numbers, labels = values.astype(float), None
    if assay.is_mutation:
        labels = Labels(numbers, GENOTYPES)
    elif assay.facts["unit"] == STEPS:
        labels = Labels(numbers + 2, ["-2", "-1", "0", "1", "2"])
    return Variable(gene, labels, numbers, assay, gene)


def find_column(request: CohortRequest, given: str) -> Variable:
    name, names = given.lower(), column_names(request)
    if name == "patient":
        return Variable(name, labels_of(request.cohort.samples[name].tolist()))
    if name not in names:
        is_gene = request.assay.genes.find([given])[0]
        raise UnknownError(
            f"Cohort {request.cohort.name!r} has no column {given!r}. "
            + (f"For the gene, write 'gene:{is_gene}'. " if is_gene else "")
            + f"Its columns are: {choices(given, names)}."
        )
    if name in request["variables"]:
        return Variable(name, *user_variable(request, name))
    if name == "state":
        return Variable(name, labels_of(request.states.tolist()))
    if name not in request.cohort.column_names:
        return Variable(name, _id_sources(request.cohort))
    variable = Variable(name, *request.cohort.column(name))
    return replace(variable, numbers=None) if np.isnan(variable.values).all() else variable
