"""A call of any analysis on the simulated study, made from its declaration."""

from comi_sql.engine.catalog import public_analyses
from comi_sql.sqltext import constant

ANALYSES = public_analyses()

# What a required parameter gets, unless its declaration has an example.
_BY_NAME = {
    "gene_name": "'UP01'",
    "variable": "'UP02'",
    "gene_set_name": "'cancer-related'",
    "genes": "['UP01', 'UP02']",
    "names": "['UP01']",
    "group_by": "'stage'",
    "assay": "'copy_number'",
}
# What these analyses need, though their signatures do not say so.
_MORE = {
    "gsea_curve": {"gene_set_name": "'cancer-related'"},
    "mutation_scan": {"target": "'I'"},
}


def call(name, cohort="'B'", **arguments):
    """The query of an analysis. One of several cohorts gets `cohort` and A."""
    given = {}
    for parameter in ANALYSES[name].all_parameters.values():
        if parameter.name == "cohort_name":
            given["cohort_name"] = cohort
        elif parameter.name == "cohort_names":
            given["cohort_names"] = f"[{cohort}, 'A']"
        elif ANALYSES[name].signature[parameter.name]:
            continue
        elif parameter.name == "test_cohorts":
            given["test_cohorts"] = "['A']"
        else:
            given[parameter.name] = _BY_NAME.get(parameter.name) or constant(parameter.example)
    given |= _MORE.get(name, {}) | arguments
    return f"FROM {name}({', '.join(f'{key} := {sql}' for key, sql in given.items())})"
