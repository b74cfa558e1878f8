"""Designs: which of a cohort's samples a scan reads, in what order, and what is known of each."""

import math
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import xxhash

from ..numerics.arrays import Floats, GroupCodes, Ints
from .assay import Assay
from .cohort_errors import InsufficientDataError
from .request import CohortRequest
from .resolver import find_request
from .subjects import Repeats
from .variables import Variable


@dataclass(frozen=True, eq=False)
class Design:
    """The samples that a scan reads for one request, and what its model needs to know of them.

    universe: Which genes are scanned: 'all', 'expressed' or 'coding'.
    sample_index: The samples' positions in the stored values. The other arrays are in this order.
    targets: Each sample's group: 0 for a control and 1 for a target. Empty without groups.
    variant: Tells apart the designs of an analysis that scans a cohort in several ways.
    model: What the scan's kernel needs, such as the model matrix or the follow-up.
    repeats: The samples that stand for the mean of a subject's, if any do.
    """

    request: CohortRequest
    universe: str
    sample_index: Ints
    targets: Floats = field(default_factory=lambda: np.empty(0))
    variant: str = ""
    model: Any = None
    repeats: Repeats | None = None

    def values_of(self, variable: Variable) -> Floats:
        """A variable's numbers in the design's samples, as a model takes them."""
        values = variable.modelled
        return (self.repeats.averaged(values) if self.repeats else values)[self.sample_index]

    @cached_property
    def group_of_sample(self) -> GroupCodes:
        """The group of each of the cohort's samples: 0 without groups, and -1 if it is not read."""
        groups = np.full(len(self.request.is_chosen), -1, np.int8)
        groups[self.sample_index] = self.targets if len(self.targets) else 0
        return groups

    @cached_property
    def digest(self) -> bytes:
        """A key that designs share if they have the same genes, samples and model."""
        content = self.universe, self.sample_index, self.targets, self.model, self.repeats
        return xxhash.xxh3_128_digest(pickle.dumps(content))

    @cached_property
    def min_n_expressed(self) -> int:
        """A gene that is expressed in fewer of the cohort's samples need not be read."""
        if self.universe == "all":
            return 0
        return self.min_mutants or math.ceil(min_n_expressed(self.group_of_sample))

    @property
    def filtered_status(self) -> str:
        """The status of a gene that too few samples have."""
        return "rarely_mutated" if self.request.assay.is_mutation else "not_expressed"

    @property
    def min_mutants(self) -> int:
        return min_mutants(len(self.sample_index)) if self.request.assay.is_mutation else 0


def min_mutants(samples: int) -> int:
    """How many mutants put a gene in the universe: 5, or a tenth of a few samples."""
    return min(max(math.ceil(samples / 10), 2), 5)


def min_n_expressed(group_of_sample: GroupCodes) -> float:
    """The fewest samples that an expressed gene reaches the level in: a tenth, or half a group."""
    counts = np.bincount(group_of_sample[group_of_sample >= 0])
    sizes = counts[counts > 0].tolist()
    return float(min(sum(sizes) / 10, *(size / 2 for size in sizes), 1e9))


Builder = TypeVar("Builder", bound=Callable[[CohortRequest], Any])
_BUILDERS: dict[str, Callable[[CohortRequest], Design | Sequence[Design]]] = {}
_FOR_MUTATIONS: set[str] = set()


def design(build: Builder) -> Builder:
    """Declare a function from a request to one design or several. SQL asks for it by its name."""
    if _BUILDERS.setdefault(build.__name__, build) is not build:
        raise ValueError(f"Two designs have the name {build.__name__}. Rename one.")
    return build


def design_name(build: Callable[[CohortRequest], Any]) -> str:
    """The name by which SQL asks for a declared design."""
    if _BUILDERS.get(build.__name__) is not build:
        raise ValueError(f"{build.__name__} must be marked @design.")
    return build.__name__


def for_mutations(build: Builder) -> Builder:
    """As `design`, for an analysis that can also take mutations."""
    _FOR_MUTATIONS.add(design_name(design(build)))
    return build


def refuse_mutations(assay: Assay) -> None:
    if assay.is_mutation:
        raise InsufficientDataError(
            "This analysis needs amounts, and a mutation is yes or no. To compare groups, use "
            "mutation_scan. survival_scan, cox_scan and correlation_scan take mutations too."
        )


def designs_of(request: CohortRequest, kind: str) -> Sequence[Design]:
    """A request's designs, by the name of the function that makes them."""
    if kind not in _FOR_MUTATIONS:
        refuse_mutations(request.assay)
    built = request.cached(_BUILDERS[kind])
    return [built] if isinstance(built, Design) else built


def keys_of(request: CohortRequest, kind: str) -> dict[str, Design]:
    """A request's designs, under the keys by which SQL hands them to a UDF."""
    designs = designs_of(request, kind)
    return {f"{kind}/{number}/{request.key}": each for number, each in enumerate(designs)}


def find_design(key: str) -> Design:
    kind, number, request_key = key.split("/", 2)
    return designs_of(find_request(request_key), kind)[int(number)]


@for_mutations
def all_samples_design(request: CohortRequest) -> Design:
    """Every gene, in every chosen sample."""
    return Design(request, "all", np.flatnonzero(request.is_chosen))
