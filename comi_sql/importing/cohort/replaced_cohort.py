"""What a cohort keeps when its expression is replaced: whatever still matches its samples."""

from dataclasses import replace
from typing import Any

import polars as pl

from ...design.assay import Assay
from ...errors import listed
from ...study.snapshot import EXPRESSION
from ...study.tables import MUTATION, SAMPLE, SCHEMAS, SCORE
from .. import ids
from ..readers.matrix import Matrix
from ..readers.source import name_of
from ..readers.table import Table
from .assay_updates import rewrite_records
from .clinical import Clinical
from .genes import Gene
from .normalization import Scale
from .other_assays import write_other_assay
from .records import read_clinical, read_sample_table, stored_samples
from .report import Report
from .samples import Sample
from .sources import Sources
from .states import OTHER_NORMAL
from .store import Store
from .values import Values

_TABLE_ROLES = ("clinical", "samples")


class ReplacedCohort:
    """A cohort as it was before --replace. It records what the new cohort keeps, and what is
    lost."""

    def __init__(self, store: Store, sources: Sources) -> None:
        self._store = store
        self._samples = stored_samples(store)
        self._sources = store.read("sources").to_dicts()
        self._kept: list[str] = []
        self._lost: list[str] = []
        files = {row["file"] for row in self._sources if row["role"] in _TABLE_ROLES}
        given = {name_of(source) for role in _TABLE_ROLES for source in sources[role]}
        # The same tables again are a correction, as of an endpoint's name, so nothing is kept.
        self._is_superseded = bool(files) and files <= given
        self._kept_roles: set[str] = set()

    def sample_table(self, names: list[str]) -> Table | None:
        """The old patients and states as a sample table, if one gave them for all these samples."""
        is_listed = any(row["role"] == "samples" for row in self._sources)
        if not is_listed or not set(names) <= {sample.id for sample in self._samples}:
            return None
        columns = {
            "sample": [s.id for s in self._samples],
            "patient": [s.patient for s in self._samples],
        }
        if self._samples[0].state != SAMPLE:
            states = (sample.original_state for sample in self._samples)
            columns["state"] = ["blood normal" if s == OTHER_NORMAL else s for s in states]
        self._kept.append("the samples' patients and states")
        self._kept_roles.add("samples")
        return Table("the earlier cohort", columns, list(range(1, len(self._samples) + 1)))

    def fill(self, clinical: Clinical, sample_columns: list[str]) -> None:
        """Add the endpoints and clinical columns that the new import did not give."""
        old_clinical = read_clinical(self._store, Report(""))
        taken = {name.lower() for name in (*clinical.cells, *sample_columns)}
        columns = [name for name in old_clinical.cells if name.lower() not in taken]
        endpoints = [name for name in old_clinical.outcomes if name not in clinical.outcomes]
        patients = (
            {} if self._is_superseded else ids.match(clinical.patients, old_clinical.patients)
        )
        samples = self._matching(clinical.samples)
        if patients and (columns or endpoints):
            self._kept_roles.add("clinical")
            for name in columns:
                clinical.cells[name] = _moved(old_clinical.cells[name], patients)
                if name in old_clinical.sample_cells:
                    clinical.sample_cells[name] = _moved(old_clinical.sample_cells[name], samples)
            clinical.outcomes |= {
                name: _moved(old_clinical.outcomes[name], patients) for name in endpoints
            }
        items = list(endpoints)
        if columns:
            items.append(f"the clinical columns {listed(columns, 3)}")
        if items and patients:
            share = f"{len(patients):,} of its {len(old_clinical.patients):,} patients"
            self._kept.append(f"{', '.join(items)} of {share}")
        elif items:
            self._lost.append(", ".join(items))

    def with_columns(self, frame: pl.DataFrame, clinical: Clinical) -> pl.DataFrame:
        """The new table of samples, with the old one's columns that it lacks."""
        old_samples = read_sample_table(self._store)
        taken = {name.lower() for name in (*frame.columns, *clinical.cells, *self._added_columns())}
        columns = [name for name in old_samples.columns if name.lower() not in taken]
        matching = {} if self._is_superseded else self._matching(clinical.samples)
        if not columns:
            return frame
        description = f"the samples' columns {listed(columns, 3)}"
        if not matching:
            self._lost.append(description)
            return frame
        self._kept.append(description)
        self._kept_roles.add("samples")
        return _joined(frame, old_samples.select("sample", *columns), matching)

    def carry_over(self, store: Store, report: Report) -> None:
        """Give the new cohort the earlier one's assays and disease, and say what was kept."""
        self._carry_assays(store)
        rewrite_records(store, report)
        disease = self._store.snapshot.diseases.get(store.cohort)
        if disease and self._matching(stored_samples(store)):
            store.snapshot.diseases[store.cohort] = disease
        for words, items in (("Kept from", self._kept), ("Gone with", self._lost)):
            if items:
                report.notes.append(f"{words} the earlier cohort: {'; '.join(items)}.")

    def _carry_assays(self, store: Store) -> None:
        """Write the old assays that the new cohort lacks, for the samples that it still has."""
        samples = stored_samples(store)
        for name in self._other_assays():
            if name in store.snapshot.assays(store.cohort):
                continue
            assay = Assay(self._store.snapshot, store.cohort, name)
            old_columns = {s.id: s.column for s in self._samples if assay.factors[s.column] > 0}
            matching = ids.match((sample.id for sample in samples), old_columns)
            if assay.facts["unit"] == SCORE:
                self._lost.append(f"the scores {name!r}, which comi-sql score makes again")
            elif not matching:
                self._lost.append(f"the assay {name!r}")
            else:
                present = [
                    replace(s, column=old_columns[matching[s.id]])
                    for s in samples
                    if s.id in matching
                ]
                self._copy(assay, replace(store, assay=name), samples, present, matching)
                self._kept.append(
                    f"the assay {name!r} of {len(present):,} of its {len(old_columns):,} samples"
                )
                self._kept_roles.add(name)

    def sources(self) -> list[dict[str, Any]]:
        """The old rows of the table `sources` that belong to what was kept."""
        return [row for row in self._sources if row["role"] in self._kept_roles]

    def _matching(self, samples: list[Sample]) -> dict[str, str]:
        return ids.match((sample.id for sample in samples), (s.id for s in self._samples))

    def _other_assays(self) -> list[str]:
        return [
            name for name in self._store.snapshot.assays(self._store.cohort) if name != EXPRESSION
        ]

    def _added_columns(self) -> list[str]:
        """The samples' columns that came with an assay, and are kept only if that assay is."""
        facts = (replace(self._store, assay=name).read("assays") for name in self._other_assays())
        return [name for each in facts for name in each.row(0, named=True)["attributes"] or ()]

    def _copy(
        self,
        assay: Assay,
        store: Store,
        samples: list[Sample],
        present: list[Sample],
        matching: dict[str, str],
    ) -> None:
        """Write an old assay into the new cohort. `matching` has each present sample's old id."""
        facts = assay.facts
        matrix = Matrix(len(assay.factors), store.snapshot.folder)
        for read_row_group in assay.values.row_group_readers(0, must_code=False):
            stored = read_row_group()
            matrix.append(assay.values.checked_block(stored.packed, stored.checksum))
        gene_rows = (
            replace(self._store, assay=assay.name).read("genes").drop("is_expressed", "mean")
        )
        rows = assay.values.rows_of(gene_rows["gene"].to_list()).tolist()
        genes = [
            Gene(row, **fields) for row, fields in zip(rows, gene_rows.to_dicts(), strict=True)
        ]
        factors = assay.factors[[sample.column for sample in present]]
        scale = Scale(factors, facts["pseudocount"], facts["floor"], facts["expressed_level"])
        values = Values(matrix, present, facts["unit"], facts["has_counts"], scale)
        values.is_scaled_by_own_genes = bool(facts.get("is_scaled_by_own_genes"))
        frame = store.read("samples")
        old_samples = self._store.read("samples")
        taken = {name.lower() for name in (*frame.columns, *store.read("patients").columns)}
        added = [
            n for n in facts["attributes"] or () if n in old_samples and n.lower() not in taken
        ]
        write_other_assay(store, samples, genes, values, Report(""), attributes=added)
        if added:
            store.write("samples", _joined(frame, old_samples.select("sample", *added), matching))
        if assay.name == MUTATION:
            calls = self._store.read("mutations")
            moved = _joined(
                frame.select(SCHEMAS["samples"].names[:2]), calls.drop("patient"), matching, "inner"
            )
            store.write("mutations", moved.select(calls.columns).sort("gene", "sample"))


def _moved(cells: dict[str, Any], old_ids: dict[str, str]) -> dict[str, Any]:
    """Key a column's cells by the new ids, given each new id's earlier one."""
    return {new: cells[old] for new, old in old_ids.items() if old in cells}


def _joined(
    frame: pl.DataFrame, old_rows: pl.DataFrame, matching: dict[str, str], how: Any = "left"
) -> pl.DataFrame:
    """Join the old samples' columns to the new samples. `matching` has each one's old id."""
    old_id = pl.col("sample").replace_strict(matching, default=None)
    return frame.join(
        old_rows,
        left_on=old_id,
        right_on="sample",
        how=how,
        maintain_order="left",
        coalesce=False,
    ).drop("sample_right")
