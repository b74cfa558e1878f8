"""No analysis ignores a parameter: each either changes the result or is refused."""

import duckdb
import pytest
from calls import ANALYSES, call
from helpers import frame

from comi_sql.sqltext import constant

pytestmark = pytest.mark.slow

_YOUNGER = "FROM samples JOIN patients USING (cohort, patient) WHERE age < 66"
_OTHER_COLUMNS = (
    "ARRAY(SELECT {'patient': patient, 'sex': age > 60, 'stage': patient} FROM patients)"
)
_WITH_GAPS = "ARRAY(SELECT t FROM (SELECT patient, age, sex FROM patients WHERE age < 66) AS t)"

# Valid values of each parameter that differ from its defaults. One that is not here needs an
# example in its declaration.
VALUES = {
    "cohort_name": ["'A'"],
    "cohort_names": ["['B', 'NO_NORMALS']"],
    "test_cohorts": ["['NO_NORMALS']"],
    "test_cohort": ["'A'"],
    "test_adjust_for": ["['age']"],
    "gene_name": ["'RISK01'"],
    "variable": ["'RISK01'"],
    "names": ["['RISK01']"],
    "genes": ["['RISK01', 'RISK02', 'UP03']"],
    "gene_set_name": ["'tissue-specific'"],
    "subset": [f"ARRAY(SELECT patient {_YOUNGER})"],
    "samples": [f"ARRAY(SELECT sample {_YOUNGER})"],
    "variables": [_OTHER_COLUMNS],
    "assay": ["'copy_number'", "'mutation'"],
    "universe": ["'all'"],
    "group_by": ["'gene:SWITCH1'"],
    "control": ["'tumor'", "'II'"],
    "target": ["'normal'", "'II'"],
    "levels": ["['tumor', 'normal']"],
    "paired": ["true"],
    "split": ["'quartile'"],
    "adjust_for": ["['age']"],
    "stratify_by": ["'sex'"],
    "reference": ["{'stage': 'IV'}"],
    "endpoint": ["'PFS'"],
    "horizon": ["6"],
    "batch": ["['stage']", "['sex']"],
    "subject": ["'stage'"],
    "seed": ["2"],
    "test": ["'limma'"],
    "copa_percentile": ["75"],
    "use_log": ["'log10'"],
    "min_expression": ["300"],
    "min_sample_size": ["500"],
    "min_cluster_size": ["0.49"],
    "threshold_up": ["0.9", "0"],
    "threshold_down": ["0.99", "0"],
    "smooth": ["false"],
    "max_uncertainty": ["0.0001"],
    "min_evidence": ["1000"],
    "min_cohorts": ["1"],
    "sigma": ["3"],
    "collection": ["'mcp_counter'"],
    "min_size": ["40"],
    "max_size": ["15"],
    "methods": ["['comi', 'sam']"],
    "method": ["'cox'", "'sam'", "'spearman'", "'pearson'", "'mean'"],
    "cutoffs": ["[7]"],
    "top": ["7"],
    "alpha": ["0.5"],
    "size": ["3"],
    "weights": ["[1, -1]"],
    "hits": ["1"],
    "max_q": ["1"],
    "clusters": ["2"],
    "linkage": ["'single'"],
    "permutations": ["30"],
    "resamples": ["11"],
    "ranking": ["ARRAY(SELECT {'gene': gene, 'score': mean} FROM genes WHERE cohort = 'B')"],
    "components": ["2"],
    "folds": ["3"],
    "prespecified": ["true"],
    "l1_ratio": ["0.5"],
    "penalty": ["0.05"],
    "candidates": ["20"],
    "times": ["[7]"],
}
# Other arguments that a parameter may need beside it to have anything to act on.
CONTEXTS = [
    {},
    {"permutations": "20"},
    {"subject": "'stage'"},
    {"variables": _WITH_GAPS},
    {"names": "['sex']"},
    {"split": "'best'"},
    {"min_evidence": "0", "threshold_up": "0.001", "threshold_down": "0.001"},
    {"adjust_for": "['stage']"},
    {"adjust_for": "['sex']"},
    {"group_by": "'sex'", "target": "'Male'"},
    {"gene_name": "'SWITCH1'", "split": "'mode'"},
    {"gene_name": "'SWITCH1'"},
    {"genes": "['RISK01', 'RISK02']"},
    {"test_cohort": "'A'", "adjust_for": "['sex']"},
]


# These make the slow analyses quick.
QUICK = {"candidates": "60", "resamples": "10"}
# What has nothing to act on in the simulated study. The spline moves a peak too little to change a
# gene's modes, as `density` would show, and a batch drops no sample unless it is confounded.
NO_EFFECT_HERE = {
    name: {"smooth"} for name, analysis in ANALYSES.items() if "min_evidence" in analysis.signature
} | {"compared_samples": {"batch"}}


def answer(con, name, arguments):
    """The rows, or None if the call is refused."""
    quick = {key: value for key, value in QUICK.items() if key in ANALYSES[name].signature}
    try:
        return frame(con, f"{call(name, **quick | arguments)} ORDER BY ALL")
    except duckdb.InvalidInputException as error:
        if "Python exception" in str(error):
            raise
        return None


def differs(rows, baseline):
    if rows is None or baseline is None:
        return rows is not baseline
    return not rows.equals(baseline)


@pytest.mark.parametrize("name", ANALYSES)
def test_every_parameter_changes_the_result_or_is_refused(con, name):
    parameters = ANALYSES[name].all_parameters
    ignored = set(parameters) - NO_EFFECT_HERE.get(name, set())
    if not {"subject", "names"} & parameters.keys():
        ignored.remove("variables")  # It only offers names, and no parameter here takes one.
    for context in CONTEXTS:
        if not ignored or not context.keys() <= parameters.keys():
            continue
        baseline = answer(con, name, context)
        for parameter in sorted(ignored - context.keys()):
            values = VALUES.get(parameter) or [constant(parameters[parameter].example)]
            answers = (answer(con, name, context | {parameter: value}) for value in values)
            if any(differs(rows, baseline) for rows in answers):
                ignored.remove(parameter)
    assert sorted(ignored) == []
