"""The UDFs by which SQL reaches the resolver."""

import json
from contextlib import suppress

import pyarrow as pa

from comi_sql.catalog import BOOLEAN, DOUBLE, INTEGER, TEXT
from comi_sql.design import follow_up, linear_designs, survival_model  # noqa: F401 (They declare designs.)
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.designs import designs_of, keys_of
from comi_sql.design.gene_names import NoGeneError
from comi_sql.design.parameters import PARAMETERS
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request, find_study
from comi_sql.numerics.arrays import Lists, offsets_of

from .declare import Columns, declare_udf, python_rows, scalar_udf, struct, table_udf

_SAMPLE = struct(sample=TEXT, patient=TEXT, state=TEXT, scale_factor=pa.float32())


def ask(*batch: pa.Array) -> Lists:
    """Check an analysis's arguments, and list the cohorts that are asked for."""
    calls = [find_study(study).ask(arguments) for study, arguments in python_rows(batch)]
    pairs = [pair for requests in calls for pair in requests]
    columns = {"cohort": [cohort for cohort, _ in pairs], "request_key": [key for _, key in pairs]}
    return Lists(columns, offsets_of([len(requests) for requests in calls]))


_REQUESTS = pa.list_(struct(cohort=TEXT, request_key=TEXT))
declare_udf(ask, ask, _REQUESTS, {"study": TEXT, "arguments": TEXT}, is_volatile=True)


@scalar_udf(TEXT, request_key=TEXT, name=TEXT)
def argument(request_key: str, name: str) -> str:
    """An argument, checked, as JSON."""
    return json.dumps(find_request(request_key)[PARAMETERS[name]])


@scalar_udf(TEXT, request_key=TEXT, changes=TEXT)
def amend(request_key: str, changes: str) -> str:
    """The key of a request with the arguments of a JSON object, for an analysis inside another."""
    return find_request(request_key).with_arguments(**json.loads(changes)).key


@table_udf(
    struct(
        design=TEXT,
        variant=TEXT,
        file=TEXT,
        min_n_expressed=INTEGER,
        must_code=BOOLEAN,
        filtered_status=TEXT,
    ),
    kind=TEXT,
)
def resolve(request: CohortRequest, kind: str) -> Columns:
    """The designs of a kind, and the stored genes that each can use."""
    designs = keys_of(request, kind)
    return {
        "design": list(designs),
        "variant": [design.variant for design in designs.values()],
        "file": [str(design.request.assay.values.file) for design in designs.values()],
        "min_n_expressed": [design.min_n_expressed for design in designs.values()],
        "must_code": [design.universe == "coding" for design in designs.values()],
        "filtered_status": [design.filtered_status for design in designs.values()],
    }


@table_udf(struct(request_key=TEXT), kind=TEXT)
def if_able(request: CohortRequest, kind: str) -> Columns | None:
    """The request if its cohort has the data for a kind of design, and never an error if not."""
    with suppress(InsufficientDataError):
        designs_of(request, kind)
        return {"request_key": [request.key]}
    return None


@table_udf(struct(request_key=TEXT))
def if_followed(request: CohortRequest) -> Columns | None:
    """The request if its cohort has any survival data."""
    return {"request_key": [request.key]} if request.cohort.endpoints else None


@table_udf(_SAMPLE, kind=TEXT)
def samples_of(request: CohortRequest, kind: str) -> Columns:
    """The samples of a design, in its order."""
    index = designs_of(request, kind)[0].sample_index
    samples = request.cohort.samples
    columns = {"sample": samples["sample"], "patient": samples["patient"], "state": request.states}
    named = {name: column[index].tolist() for name, column in columns.items()}
    return named | {"scale_factor": request.assay.factors[index]}


@table_udf(struct(sample=TEXT, months=DOUBLE, event=DOUBLE, stratum=DOUBLE))
def follow_up_of(request: CohortRequest) -> Columns:
    """The chosen tumors that have follow-up, each with the code of its batch."""
    months, events = request.cached(follow_up.outcomes)
    index = follow_up.followed_sample_index(request)
    samples = request.cohort.samples["sample"][index].tolist()
    strata = request.cached(follow_up.batch_strata).codes[index]
    return {"sample": samples, "months": months[index], "event": events[index], "stratum": strata}


@scalar_udf(TEXT, study=TEXT, cohort=TEXT, name=TEXT)
def find_gene(study: str, cohort: str | None, name: str | None) -> str:
    """A gene's name in a cohort or, of all cohorts, in the first that has it."""
    opened = find_study(study)
    cohorts = map(opened.cohort, opened.cohorts_of({"cohort_name": cohort}))
    genes = [each.assay("expression").genes for each in cohorts]
    for each in genes:
        if gene := each.find([name])[0] or each.find([name and name.removeprefix("gene:")])[0]:
            return gene
    raise NoGeneError(name, genes[0])
