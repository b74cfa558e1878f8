"""A cohort's data, and what the import left out."""

from ..plots.words import counted
from .parts import Section
from .results import Results, series


def describe(results: Results) -> Section:
    cohort, section = results.cohort, Section("Data")
    others = cohort["samples"] - cohort["tumors"] - cohort["normals"]
    samples = counted(cohort["tumors"], "tumor")
    samples += f" and {counted(cohort['normals'], 'normal sample')}"
    if results.is_experiment:
        samples, others = counted(cohort["samples"], "sample"), 0
    text = f"{counted(cohort['genes'], 'gene')} in {samples}, imported as {cohort['unit']}."
    if others:
        text += f" The analyses leave out {counted(others, 'sample')}: repeats, or other states."
    if cohort["endpoints"]:
        text += f" The survival endpoints are: {series(cohort['endpoints'], 10)}."
    section.paragraphs.append(text)

    section.tables.append(
        results.table("Samples", "samples", "state, count(*) AS samples", "state", group="state")
    )
    if cohort["endpoints"]:
        columns = "endpoint, count(*) AS patients, count(*) FILTER (event = 1) AS events"
        section.tables.append(
            results.table("Follow-up", "survival", columns, "endpoint", group="endpoint")
        )
    if doubtful := results.rows("sample_quality")["problems"].count():
        section.caveats.append(
            f"sample_quality has doubts about {counted(doubtful, 'sample')}. None was left out."
        )
    if results.rows("exclusions").is_empty():
        section.paragraphs.append("The import left nothing out.")
    else:
        section.tables.append(
            results.table(
                "Left out by the import",
                "exclusions",
                "kind, endpoint, reason, count(*) AS left_out",
                "kind, endpoint, reason",
                group="kind, endpoint, reason",
                note="A patient with an endpoint beside it is left out of that endpoint alone.",
            )
        )
    if len(results.rows("sources")):
        section.tables.append(results.table("Files", "sources", "role, file, sha256", "role, file"))
    return section
