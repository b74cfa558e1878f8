"""`comi-sql score`: gene sets' scores as an assay of each cohort."""

import json

import duckdb
import numpy as np

from .engine.connection import connect
from .engine.messages import plain_message
from .errors import ComiError
from .importing import studies
from .importing.cohort.genes import Gene
from .importing.cohort.other_assays import as_given, assay_name, write_other_assay
from .importing.cohort.records import stored_samples
from .importing.cohort.report import Report
from .importing.cohort.store import Store
from .importing.readers.matrix import Matrix
from .study.folder import StrPath
from .study.tables import SCORE

_SCORES = """WITH _one AS (SELECT unnest(_comi_ask(_comi_study(), ?), max_depth := 2))
    SELECT gene_set, scores FROM _comi_score_lists('_one')"""


def score(
    study: StrPath, collection: str, *, assay: str | None = None, method: str | None = None
) -> str:
    """Store `gene_set_scores` in each cohort, in place of any earlier scores of that name."""
    name = assay_name(assay or collection)
    lines = []
    failures = []
    arguments = {"collection": collection, "method": method, "universe": None}
    with studies.change(study) as draft, connect(study) as con:
        con.execute("SET enable_progress_bar = false")
        for cohort in draft.cohorts:
            store = Store(draft, cohort, name)
            try:
                rows = con.sql(
                    _SCORES, params=[json.dumps(arguments | {"cohort_name": cohort})]
                ).pl()
            except duckdb.InvalidInputException as error:
                failures.append(plain_message(error))
                continue
            if rows.is_empty():
                failures.append(f"Cohort {cohort!r} has no expressed gene.")
                continue
            if name in draft.assays(cohort):
                if store.read("assays")["unit"][0] != SCORE:
                    raise ComiError(
                        f"Cohort {cohort!r} has an assay {name!r}. Give --assay another name."
                    )
                draft.remove_assay(cohort, name)
            samples = stored_samples(store)
            matrix = Matrix(len(samples), draft.folder)
            matrix.append(np.reshape(rows["scores"].explode().to_numpy(), (len(rows), -1)))
            features = [Gene(row, title) for row, title in enumerate(rows["gene_set"])]
            write_other_assay(
                store,
                samples,
                features,
                as_given(matrix, samples, SCORE),
                Report(cohort),
                collection=collection,
            )
            lines.append(f"  {len(features):,} gene sets in {cohort}")
        if not lines:
            raise ComiError(failures[0] if failures else "The study has no cohort.")
    return "\n".join([f"Assay {name}", *lines, *(f"  Not scored. {text}" for text in failures)])
