"""Variables: any value that a sample has, be it a column, a gene or a field that the user gave."""

import functools
import math
import re
from dataclasses import dataclass, replace

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Block, Flags, Floats, Ints, Labels, labels_of
from ..study.snapshot import EXPRESSION
from ..study.tables import STEPS
from . import parameters, rules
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
        """The numbers, where it is an error to have none."""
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

    def cut(self, split: str | float | None, cut_among: Ints) -> Labels:
        """Label each sample 'low' or 'high', at a number or at the median or outer quartiles of the
        samples at `cut_among`. A sample between the quartiles has no label."""
        if split in ("best", "mode"):
            raise rules.broken("split", "'median', 'quartile' or a number here", split)
        if self.is_mutation and self.labels:
            return self.labels
        values = self.values
        known = values[cut_among][~np.isnan(values[cut_among])]
        if not isinstance(split, str | None):
            low = high = split
        elif len(known) == 0 or (self.labels and len(set(known.tolist())) == 2):
            low = high = known.min(initial=math.inf)
        else:
            low, high = np.quantile(known, (0.25, 0.75) if split == "quartile" else (0.5, 0.5))
            # No sample would be above a cut at the highest value, so it goes just below that.
            if known.min() < high == known.max():
                high = known[known < high].max()
                low = min(low, high)
        return Labels(np.select([values > high, values <= low], [1, 0], np.nan), LOW_AND_HIGH)


def find_variable(
    request: CohortRequest, name: str | None, *, gene_first: bool = False
) -> Variable:
    """Look up a variable by the name that the user wrote.

    `factor(...)` around the name is ignored here, and `linear(...)` leaves only its numbers. A
    prefix such as `column:`, `gene:` or `mutation:` says where to look. A name that could be a
    column or a gene is the column, unless `gene_first` is set and it is the gene's own symbol:
    RACE and SEX are aliases of genes too.
    """
    if isinstance(name, list):
        raise rules.broken("gene_name", "one name here", name)
    assay = request.assay
    if name is None:
        raise NoGeneError(name, assay.genes)
    if linear := re.fullmatch(r"(?is)linear\((.*)\)", name):
        variable = find_variable(request, linear[1], gene_first=gene_first)
        if variable.is_mutation:
            return variable
        return replace(variable, labels=None, numbers=variable.values)
    name = re.sub(r"(?is)^factor\((.*)\)$", r"\1", name)
    columns = column_names(request)
    is_column = name.lower() in (*columns, "patient")
    if is_column and name.lower() in request[parameters.VARIABLES]:
        return find_column(request, name)
    prefix, _, rest = name.partition(":")
    if rest and not is_column and not assay.genes.has(name):
        return _find_prefixed(request, prefix, rest)
    if not gene_first:
        if not is_column and assay.genes.has(name):
            return _find_feature(assay, name)
        return find_column(request, name)
    if is_column and (assay.genes.find([name])[0] or "").lower() != name.lower():
        return find_column(request, name)
    return _find_feature(assay, name, columns)


def _find_prefixed(request: CohortRequest, prefix: str, name: str) -> Variable:
    """A feature keeps its assay's name as a prefix, but for a gene in an analysis of expression."""
    if prefix.lower() == "column":
        return find_column(request, name)
    assay = request.cohort.assay(EXPRESSION if prefix.lower() == "gene" else prefix)
    feature = _find_feature(assay, name)
    if assay is request.assay and assay.name == EXPRESSION:
        return feature
    return replace(feature, name=f"{assay.name}:{feature.name}")


def find_variables(request: CohortRequest, names: list[str]) -> list[Variable]:
    """Look up many variables, and return each once. Genes that go by their stored names are read
    together, which is much quicker."""
    assay = request.assay
    columns = column_names(request)
    genes = [
        name
        for name, gene in zip(names, assay.genes.find(names), strict=True)
        if gene == name and name.lower() not in columns
    ]
    read_together = {
        gene: _feature_variable(assay, gene, values)
        for gene, values in zip(genes, assay.values.read(genes), strict=True)
    }
    distinct = {}
    for name in names:
        variable = read_together.get(name) or find_variable(request, name, gene_first=True)
        distinct[variable.feature or variable.name, variable.assay] = variable
    return list(distinct.values())


def mode_names(count: int) -> list[str]:
    """The names of a gene's `count` modes, from 'low' to 'high'."""
    middle = ["middle"] if count == 3 else [f"middle {k}" for k in range(1, count - 1)]
    return [LOW_AND_HIGH[0], *middle, LOW_AND_HIGH[1]]


def is_factor(written: str) -> bool:
    """Whether the user wrote a variable's name in `factor()`."""
    return written.lower().startswith("factor(")


def is_category(variable: Variable, written: str, is_split: bool = False) -> bool:
    """Whether a variable, whose name the user wrote as `written`, is a category.

    Text is. Numbers are if they are in `factor()`, if the column's name says that they are codes,
    or if they look like codes and the user has not asked for them to be cut (`is_split`).
    """
    if variable.numbers is None:
        return True
    if not variable.labels:
        return False
    if is_factor(written) or variable.is_mutation:
        return True
    if not variable.assay and not variable.is_continuous and is_code_name(variable.name):
        return True
    return variable.is_code and not is_split


def unused_split(request: CohortRequest) -> ComiError:
    split = request[parameters.SPLIT]
    return ComiError(f"split is {split!r}, but there is no number here for it to cut.")


def adjusted_for_itself(name: str) -> ComiError:
    return ComiError(
        f"{name!r} cannot be adjusted for itself. Leave it out of adjust_for or, if it was taken "
        "for a batch, give batch := []."
    )


def column_names(request: CohortRequest) -> list[str]:
    """The fields of the user's `variables`, the cohort's columns, and any source of its ids."""
    names = [name for name in request[parameters.VARIABLES] if name not in _IDS]
    names += request.cohort.column_names
    if len(_id_sources(request.cohort).names) > 1:
        names.append(ID_SOURCE)
    return list(dict.fromkeys(names))


def _id_sources(cohort: Cohort) -> Labels:
    return _sources_of(tuple(cohort.samples["sample"]))


@functools.lru_cache(maxsize=64)
def _sources_of(sample_ids: tuple[str, ...]) -> Labels:
    matches = map(_SOURCE.match, sample_ids)
    return labels_of([match.lastgroup if match else "other" for match in matches])


def lower_case_levels(labels: Labels) -> Labels:
    """Put the levels in lower case and in order, merging those that differ only in case."""
    new_codes, names = labels_of([*(name.lower() for name in labels.names), None])
    # A missing code becomes -1, which picks the None at the end.
    return Labels(new_codes[np.fmax(labels.codes, -1).astype(int)], names)


def merge_spellings(labels: Labels) -> Labels:
    """Merge the levels that differ only in case, and sort them. Each keeps its first spelling."""
    codes, names = lower_case_levels(labels)
    spelling = {name.lower(): name for name in reversed(labels.names)}
    return Labels(codes, [spelling[name] for name in names])


def _find_feature(assay: Assay, name: str, columns: list[str] | None = None) -> Variable:
    (gene,) = assay.genes.find([name])
    if gene is None:
        raise NoGeneError(name, assay.genes, columns or ())
    return _feature_variable(assay, gene, assay.values.read([gene])[0])


def _feature_variable(assay: Assay, gene: str, values: Block) -> Variable:
    numbers = values.astype(float)
    labels = None
    if assay.is_mutation:
        labels = Labels(numbers, GENOTYPES)
    elif assay.facts["unit"] == STEPS:
        labels = Labels(numbers + 2, ["-2", "-1", "0", "1", "2"])
    return Variable(gene, labels, numbers, assay, gene)


def find_column(request: CohortRequest, written: str) -> Variable:
    """Look up a column in any letter case. A field of `variables` hides a column of its name."""
    name = written.lower()
    names = column_names(request)
    if name == "patient":
        return Variable(name, labels_of(request.cohort.samples[name].tolist()))
    if name not in names:
        (gene,) = request.assay.genes.find([written])
        hint = f"For the gene, write 'gene:{gene}'. " if gene else ""
        raise UnknownError(
            f"Cohort {request.cohort.name!r} has no column {written!r}. {hint}"
            f"Its columns are: {choices(written, names)}."
        )
    if name in request[parameters.VARIABLES]:
        return Variable(name, *user_variable(request, name))
    if name == "state":
        return Variable(name, labels_of(request.states.tolist()))
    if name not in request.cohort.column_names:
        return Variable(name, _id_sources(request.cohort))
    variable = Variable(name, *request.cohort.column(name))
    return replace(variable, numbers=None) if np.isnan(variable.values).all() else variable
