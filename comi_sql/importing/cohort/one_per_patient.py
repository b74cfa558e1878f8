"""Choosing the one tumor and the one normal that stand for each patient in the analyses."""

from collections import defaultdict
from dataclasses import replace

from ...errors import ComiError, listed
from ...study.tables import SAMPLE
from .hidden_normals import refuse_repeats
from .options import Options, as_list
from .report import Report
from .samples import Sample
from .states import OTHER_NORMAL, REPEAT, TUMOR_STATES


def assign_roles(samples: list[Sample], options: Options, report: Report) -> list[Sample]:
    """The samples, in their order, each with the state in which the analyses see it."""
    if samples[0].state == SAMPLE:
        return samples
    return _apply_tumor_states(_mark_repeats(_choose_normals(samples), report), options, report)


def as_tumors(samples: list[Sample], options: Options, report: Report) -> list[Sample]:
    """Relabel samples without states as tumors. They count as an experiment until survival
    comes."""
    # R and pandas write a repeated header as `name.1`, and that is no second sample.
    refuse_repeats([s.patient for s in samples if not s.id.startswith(f"{s.patient}.")])
    report.notes.append("Nothing gives the samples' states, so all count as tumor.")
    tumors = [replace(sample, state="tumor", original_state="tumor") for sample in samples]
    return assign_roles(tumors, options, report)


def _choose_normals(samples: list[Sample]) -> list[Sample]:
    """Make blood and marrow the normals, if the cohort has no normal tissue."""
    if any(sample.state == "normal" for sample in samples):
        return samples
    return [
        replace(s, state="normal", original_state="normal") if s.state == OTHER_NORMAL else s
        for s in samples
    ]


def _mark_repeats(samples: list[Sample], report: Report) -> list[Sample]:
    """Mark all but the first of a patient's samples in one state as repeats."""
    first: dict[tuple[str, str], Sample] = {}
    marked = []
    for sample in samples:
        if first.setdefault((sample.patient, sample.state), sample) is not sample:
            report.exclude("sample", sample.id, "the patient has another sample of this state")
            sample = replace(sample, state=REPEAT)
        marked.append(sample)
    return marked


def _apply_tumor_states(samples: list[Sample], options: Options, report: Report) -> list[Sample]:
    """Let a sample of one of `--tumor-states` stand in where a patient has no primary tumor."""
    requested = {
        word.strip().lower() for text in as_list(options.tumor_states) for word in text.split(",")
    }
    if wrong := sorted(requested - {*TUMOR_STATES, "primary"}):
        raise ComiError(f"--tumor-states takes {listed(TUMOR_STATES)}, not {listed(wrong)}.")
    by_patient: dict[str, dict[str, Sample]] = defaultdict(dict)
    for sample in samples:
        by_patient[sample.patient][sample.state] = sample
    without_primary = [by_state for by_state in by_patient.values() if "tumor" not in by_state]
    stand_ins = {
        next(
            (by_state[state] for state in TUMOR_STATES if state in by_state and state in requested),
            None,
        )
        for by_state in without_primary
    } - {None}
    unused = sum(bool(by_state.keys() & TUMOR_STATES) for by_state in without_primary) - len(
        stand_ins
    )
    if stand_ins:
        report.notes.append(f"By --tumor-states, {len(stand_ins):,} more samples count as tumor.")
    if unused:
        report.notes.append(
            f"Patients with only a recurrent or metastatic sample ({unused:,}) are not in the "
            "analyses of tumors. --tumor-states takes them in."
        )
    return [replace(s, state="tumor") if s in stand_ins else s for s in samples]
