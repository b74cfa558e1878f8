"""The UDF that shows who is compared."""

from comi_sql.design.choice import Choice
from comi_sql.design.groups import comparison

from .core.arrays import Labels
from .core.declare import TEXT, Columns, struct, table_udf


@table_udf(struct(**dict.fromkeys(("sample", "patient", "state", "side", "label"), TEXT)))
def compared_samples(choice: Choice) -> Columns:
    own, samples = choice.made(comparison), choice.cohort.samples
    return {
        **{name: samples[name][own.places].tolist() for name in ("sample", "patient")},
        "state": choice.states[own.places].tolist(),
        "side": Labels(own.targets, ("control", "target")),
        "label": Labels(own.targets, own.settings),
    }
