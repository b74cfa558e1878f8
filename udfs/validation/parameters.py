"""The parameters of fitting and validating signatures."""

from typing import Any

from comi_sql.design import rules
from comi_sql.design.parameters import Parameter, parameter

L1_RATIO = parameter(
    "l1_ratio",
    1,
    rules.between(0.01, 1),
    "1 is the lasso. Less is the elastic net, which keeps more genes that move together.",
)
PENALTY = parameter(
    "penalty",
    None,
    rules.or_null(rules.POSITIVE),
    "The lasso's penalty, which is glmnet's lambda. NULL chooses it by cross-validation.",
)
CANDIDATES = parameter(
    "candidates",
    5000,
    rules.whole(1, 100_000),
    "Among how many of the most variable genes the lasso chooses, unless you give `genes`.",
)
LASSO_OPTIONS: tuple[Parameter[Any], ...] = (L1_RATIO, PENALTY, CANDIDATES)

TEST_COHORT = parameter(
    "test_cohort",
    None,
    rules.Rule("VARCHAR", rules.or_null(rules.list_of(rules.TEXT, "cohorts")).check),
    "The cohort, or list of cohorts, on which a signature is tested; or `all_cohorts()` for all "
    "others. NULL, or the signature's own cohort, is cross-validation.",
)
FOLDS = parameter("folds", 5, rules.whole(2, 20), "How many folds of cross-validation, up to 20.")
PRESPECIFIED = parameter(
    "prespecified",
    False,
    rules.FLAG,
    "Your word that `genes` and `weights` were fixed without this cohort's outcomes. Only then "
    "can it give a verdict on them.",
)

TIMES = parameter(
    "times",
    None,
    rules.or_null(rules.list_of(rules.POSITIVE, "months")),
    "The months at which an AUC is taken. NULL is those of 12, 36 and 60 that have ten events "
    "before and ten patients after; or else the median time of the events.",
)
