"""The UDFs by which SQL reaches the resolver."""

import json
from contextlib import suppress

import pyarrow as pa

from comi_sql.design import follow_up, levels, survival_model  # noqa: F401 (They declare designs.)
from comi_sql.design.choice import Choice
from comi_sql.design.designs import designs_of, keys_of
from comi_sql.design.gene_names import NoGeneError
from comi_sql.design.lacking import LackingError
from comi_sql.design.resolver import find_choice, find_study

from .arrays import Lists, offsets_of
from .declare import (
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    Columns,
    declare,
    python_rows,
    scalar_udf,
    struct,
    table_udf,
)

_SAMPLE = struct(sample=TEXT, patient=TEXT, state=TEXT, scale_factor=pa.float32())


def ask(*batch: pa.Array) -> Lists:
    """Check an analysis's arguments, and list the cohorts that are asked for."""
    found = [find_study(study).ask(arguments) for study, arguments in python_rows(batch)]
    pairs = [pair for own in found for pair in own]
    columns = {"cohort": [cohort for cohort, _ in pairs], "asked": [key for _, key in pairs]}
    return Lists(columns, offsets_of([len(own) for own in found]))


_ASKED = pa.list_(struct(cohort=TEXT, asked=TEXT))
declare(ask, ask, _ASKED, {"study": TEXT, "arguments": TEXT}, is_volatile=True)


@scalar_udf(TEXT, asked=TEXT, name=TEXT)
def argument(asked: str, name: str) -> str:
    """An argument, checked, as JSON."""
    return json.dumps(find_choice(asked)[name])


@scalar_udf(TEXT, asked=TEXT, changes=TEXT)
def amend(asked: str, changes: str) -> str:
    """The same choice with the arguments of a JSON object, for an analysis inside another."""
    return find_choice(asked).amended(**json.loads(changes)).key


@table_udf(
    struct(design=TEXT, part=TEXT, file=TEXT, least_reach=INTEGER, must_code=BOOLEAN, silence=TEXT),
    kind=TEXT,
)
def resolve(choice: Choice, kind: str) -> Columns:
    """The designs of a kind, and the stored genes that each can use."""
    designs = keys_of(choice, kind)
    return {
        "design": list(designs),
        "part": [own.part for own in designs.values()],
        "file": [str(own.choice.assay.file) for own in designs.values()],
        "least_reach": [own.least_reach for own in designs.values()],
        "must_code": [own.universe == "coding" for own in designs.values()],
        "silence": [own.silence for own in designs.values()],
    }


@table_udf(struct(asked=TEXT), kind=TEXT)
def if_able(choice: Choice, kind: str) -> Columns | None:
    """The choice if its cohort has the data for a kind of design, and never an error if not."""
    with suppress(LackingError):
        designs_of(choice, kind)
        return {"asked": [choice.key]}
    return None


@table_udf(struct(asked=TEXT))
def if_followed(choice: Choice) -> Columns | None:
    """The choice if its cohort has any survival data."""
    return {"asked": [choice.key]} if choice.cohort.endpoints else None


@table_udf(_SAMPLE, kind=TEXT)
def samples_of(choice: Choice, kind: str) -> Columns:
    """The samples of a design, in its order."""
    places, samples = designs_of(choice, kind)[0].places, choice.cohort.samples
    columns = {"sample": samples["sample"], "patient": samples["patient"], "state": choice.states}
    named = {name: column[places].tolist() for name, column in columns.items()}
    return named | {"scale_factor": choice.assay.factors[places]}


@table_udf(struct(sample=TEXT, months=DOUBLE, event=DOUBLE, stratum=DOUBLE))
def follow_up_of(choice: Choice) -> Columns:
    """The chosen tumors that have follow-up, each with the code of its batch."""
    (months, events), places = choice.made(follow_up.outcomes), follow_up.followed_places(choice)
    samples = choice.cohort.samples["sample"][places].tolist()
    strata = choice.made(follow_up.batch_strata).codes[places]
    return {"sample": samples, "months": months[places], "event": events[places], "stratum": strata}


@scalar_udf(TEXT, study=TEXT, cohort=TEXT, name=TEXT)
def find_gene(study: str, cohort: str | None, name: str | None) -> str:
    own = find_study(study)
    genes = [
        own.cohort(c).assay("expression").genes for c in own.cohorts_of({"cohort_name": cohort})
    ]
    for each in genes:
        if gene := each.find([name])[0] or each.find([name and name.removeprefix("gene:")])[0]:
            return gene
    raise NoGeneError(name, genes[0])
