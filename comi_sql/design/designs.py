"""Designs: which of a cohort's samples a scan reads, in what order, and what is known of each."""

import math
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import xxhash

from ..numerics.arrays import Floats, Ints, Sides
from .assay import Assay
from .cohort_errors import InsufficientDataError
from .request import CohortRequest
from .resolver import find_request
from .subjects import Repeats
from .variables import Variable


@dataclass(frozen=True, eq=False)
class Design:
    """`places` are the samples' places in the stored values, and the other arrays follow them.

    `targets` numbers the groups: 0 for a control, 1 for a target. `part` tells apart the
    designs of an analysis that scans a cohort in several ways, and `settings` is for its kernel.
    With `repeats`, some of the samples stand for the mean of a subject's.
    """

    request: CohortRequest
    universe: str
    sample_index: Ints
    targets: Floats = field(default_factory=lambda: np.empty(0))
    part: str = ""
    model: Any = None
    repeats: Repeats | None = None

    def values_of(self, variable: Variable) -> Floats:
        """A variable's numbers in the design's samples, as a model takes them."""
        values = variable.modelled
        return (self.repeats.averaged(values) if self.repeats else values)[self.sample_index]

    @cached_property
    def group_of_sample(self) -> Sides:
        """For each of the cohort's samples: its group, which is 0 if there are none; else -1."""
        sides = np.full(len(self.request.is_chosen), -1, np.int8)
        sides[self.sample_index] = self.targets if len(self.targets) else 0
        return sides

    @cached_property
    def digest(self) -> bytes:
        own = self.universe, self.sample_index, self.targets, self.model, self.repeats
        return xxhash.xxh3_128_digest(pickle.dumps(own))

    @cached_property
    def least_reach(self) -> int:
        if self.universe == "all":
            return 0
        return self.least_mutants or math.ceil(least_reach(self.group_of_sample))

    @property
    def filtered_status(self) -> str:
        """The status of a gene that too few samples have."""
        return "rarely_mutated" if self.request.assay.is_mutation else "not_expressed"

    @property
    def least_mutants(self) -> int:
        return least_mutants(len(self.sample_index)) if self.request.assay.is_mutation else 0


def least_mutants(samples: int) -> int:
    """How many put a gene in the universe: 5, or a tenth of a few samples."""
    return min(max(math.ceil(samples / 10), 2), 5)


def least_reach(sides: Sides) -> float:
    """No gene is expressed that is below the level in all but fewer samples than this."""
    sizes = [size for size in np.bincount(sides[sides >= 0]).tolist() if size]
    return float(min(sum(sizes) / 10, *(size / 2 for size in sizes), 1e9))


Builder = TypeVar("Builder", bound=Callable[[CohortRequest], Any])
_BUILDERS: dict[str, Callable[[CohortRequest], Design | Sequence[Design]]] = {}
_FOR_MUTATIONS: set[str] = set()


def design(build: Builder) -> Builder:
    """Declare a function from a choice to a design, or to several. SQL asks for it by its name."""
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
    if kind not in _FOR_MUTATIONS:
        refuse_mutations(request.assay)
    made = request.cached(_BUILDERS[kind])
    return [made] if isinstance(made, Design) else made


def keys_of(request: CohortRequest, kind: str) -> dict[str, Design]:
    return {f"{kind}/{i}/{request.key}": own for i, own in enumerate(designs_of(request, kind))}


def find_design(key: str) -> Design:
    kind, number, request = key.split("/", 2)
    return designs_of(find_request(request), kind)[int(number)]


@for_mutations
def all_samples_design(request: CohortRequest) -> Design:
    """Every gene, in every chosen sample."""
    return Design(request, "all", np.flatnonzero(request.is_chosen))
