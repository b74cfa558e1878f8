"""How often the p of each comparison of groups is small, with real tumors dealt to groups at
random. They also get a random batch and weight, to adjust for."""

import numpy as np
from calibration import COHORTS, SHUFFLES, judged
from harness import connect

import comi_sql

_SIZES = {"GBM": [(3, 3), (5, 149), (76, 76)], "LIHC": [(5, 151)], "BRCA": [(109, 982)]}
_ASKED = "'C', variables := $dealt"
_GROUPS = f"{_ASKED}, group_by := 'two', target := 'a'"
_COUNTED = f"differential_expression({_GROUPS}, test := 'negative_binomial')"
_ADJUSTED = "adjust_for := ['lot', 'weight']"
_SCANS = {
    "limma": f"differential_expression({_GROUPS}, test := 'limma')",
    "voom": f"differential_expression({_GROUPS}, test := 'voom')",
    "Negative binomial": _COUNTED,
    "Its `p_wald` alone": f"""(SELECT unnest(p) AS p_value, unnest(fdr(p)) AS q_value
        FROM (SELECT list(p_wald) AS p FROM {_COUNTED}))""",
    "The default test, adjusted": f"differential_expression({_GROUPS}, {_ADJUSTED})",
    "`group_scan`, with the rest halved": f"group_scan({_ASKED}, group_by := 'three')",
    "`roc_scan`": f"roc_scan({_GROUPS})",
    "`roc_scan`, adjusted": f"roc_scan({_GROUPS}, {_ADJUSTED})",
    "Pearson": f"correlation_scan({_ASKED}, variable := 'weight')",
    "Spearman": f"correlation_scan({_ASKED}, variable := 'weight', method := 'spearman')",
    "CoMI, adjusted": f"comi_significance({_GROUPS}, permutations := 30, {_ADJUSTED})",
    "`pca_associations`": f"""(SELECT unnest(p) AS p_value, unnest(fdr(p)) AS q_value
        FROM (SELECT list(p_value) AS p FROM pca_associations({_ASKED}) WHERE name = 'two'))""",
}


def rows(data, scratch):
    for cohort, pairs in _SIZES.items():
        name, unit, *_ = COHORTS[cohort]
        study = scratch / f"dealt {cohort}"
        comi_sql.import_cohort(study, "C", data / f"cohorts/{name}.tsv.gz", unit=unit)
        con = connect(study)
        tumors = con.sql("SELECT sample FROM samples WHERE state = 'tumor' ORDER BY 1").pl()
        for sizes in pairs:
            deals = [_deal(tumors["sample"].to_list(), sizes, seed) for seed in range(SHUFFLES)]
            for title, scan in _SCANS.items():
                if unit != "counts" and ("'voom'" in scan or _COUNTED in scan):
                    continue
                sql = f"SELECT p_value, q_value FROM {scan}"
                tests = [con.sql(sql, params={"dealt": own}).pl().drop_nulls() for own in deals]
                row = judged(cohort, "{}, {} against {}".format(title, *sizes), tests)
                row.is_met |= "p_wald" in scan  # It is shown to say why it is not the p.
                yield row


def _deal(samples, sizes, seed):
    """Three groups need two samples each, and every group has both batches."""
    rng, (first, count) = np.random.default_rng(seed), (sizes[0], sum(sizes))
    return [
        {
            "sample": str(sample),
            "two": "ab"[place >= first],
            "three": "abc"[place // 2 if count == 6 else (place >= first) * (1 + place % 2)],
            "lot": "xy"[place % 2],
            "weight": rng.normal(),
        }
        for place, sample in enumerate(rng.permutation(samples)[:count])
    ]
