"""What an import tells its user: what came in, what was left out and why."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ...errors import listed
from ...study.tables import SAMPLE


class Exclusion(NamedTuple):
    kind: str
    id: str
    reason: str
    endpoint: str | None = None


@dataclass
class Report:
    """The summary of an import. Print it for the text that the command line shows."""

    cohort: str
    unit: str = ""
    disease: str | None = None
    genes: int = 0
    samples: dict[str, int] = field(default_factory=dict)
    survival: dict[str, tuple[int, int]] = field(default_factory=dict)
    exclusions: list[Exclusion] = field(default_factory=list)
    assays: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def exclude(self, kind: str, id: str, reason: str, endpoint: str | None = None) -> None:
        self.exclusions.append(Exclusion(kind, id, reason, endpoint))

    def exclusions_as_notes(self, assay: str) -> list[str]:
        """The exclusions as sentences, for an assay other than expression, as no view lists
        them."""
        ids = defaultdict[tuple[str, str], list[str]](list)
        for exclusion in self.exclusions:
            ids[exclusion.kind, exclusion.reason].append(exclusion.id)
        return [
            f"Left out of {assay}: {_count(len(names), kind)} ({reason}): {listed(names, 5)}."
            for (kind, reason), names in ids.items()
        ]

    def __str__(self) -> str:
        states = ", ".join(f"{count:,} {state}" for state, count in self.samples.items())
        if SAMPLE in self.samples:
            states = f"{self.samples[SAMPLE]:,}, of an experiment: group_by names its groups"
        survival = [
            f"{endpoint}: {_count(patients, 'patient')}, {_count(events, 'event')}"
            for endpoint, (patients, events) in self.survival.items()
        ]
        sections = {
            "Disease": [self.disease or "unknown: --disease names it"],
            "Genes": [f"{self.genes:,} ({self.unit})"],
            "Samples": [states],
            "Assays": self.assays,
            "Survival": survival or ["none"],
            "Left out": self._left_out() or ["nothing"],
            "Notes": self.notes,
        }
        lines = [
            f"  {title if i == 0 else '':<10}{line}"
            for title, section in sections.items()
            for i, line in enumerate(section)
        ]
        return "\n".join([f"Cohort {self.cohort}", *lines])

    def __repr__(self) -> str:
        return str(self)

    def _left_out(self) -> list[str]:
        reasons = defaultdict[tuple[str, str | None], Counter[str]](Counter)
        for exclusion in self.exclusions:
            reasons[exclusion.kind, exclusion.endpoint][exclusion.reason] += 1
        lines = []
        for (kind, endpoint), counts in reasons.items():
            subject = _count(counts.total(), kind)
            if endpoint:
                subject += f" from {endpoint}"
            if len(counts) > 1:
                why = "; ".join(f"{reason} ({count:,})" for reason, count in counts.items())
            else:
                (why,) = counts
            lines.append(f"{subject}: {why}")
        return [*lines, "The exclusions view lists each."] if lines else []


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
