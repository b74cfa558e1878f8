"""Single cells are refused in any layout and unit, and bulk samples are not."""

import numpy as np
import pandas as pd
import pytest
from helpers import value


def counts(depth, genes=1200, samples=60):
    rng = np.random.default_rng(1)
    shares = rng.lognormal(0, 2, (genes, 1)) * rng.gamma(2, 0.5, (genes, samples))
    values = rng.poisson(depth * shares / shares.sum(axis=0))
    return pd.DataFrame(values, [f"G{i}" for i in range(genes)], [f"c{i}" for i in range(samples)])


def scaled(cells):
    logs = np.log1p(cells / cells.sum() * 1e4)
    return logs.sub(logs.mean(axis=1), axis=0).div(logs.std(axis=1) + 1e-9, axis=0)


LAYOUTS = {
    "counts": lambda cells: (cells, {"unit": "counts"}),
    "turned": lambda cells: (cells.T, {"unit": "counts", "samples_in_rows": True}),
    "tpm": lambda cells: (cells / cells.sum() * 1e6, {"unit": "tpm"}),
    "scaled": lambda cells: (scaled(cells), {"unit": "log2"}),
    "long": lambda cells: (
        cells.rename_axis("gene").reset_index().melt("gene", var_name="sample"),
        {"unit": "counts"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cells_are_refused(lab, layout):
    matrix, options = LAYOUTS[layout](counts(500))
    lab.refuses("60 single cells.*Sum the cells' counts by sample", matrix, **options)


def test_barcodes_show_cells_in_a_few_well_detected_genes(lab):
    cells = counts(1500, genes=200)
    assert value(lab.load(cells), "SELECT samples FROM cohorts") == 60
    bases = np.random.default_rng(2).choice(list("ACGT"), (60, 16))
    cells.columns = [f"P1_{''.join(row)}-1" for row in bases]
    lab.refuses("single cells", cells.floordiv(2))


def test_a_large_sparse_object_is_refused(lab):
    anndata = pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    data = anndata.AnnData(csr_matrix(counts(100, genes=100, samples=2500).T.to_numpy()))
    data.write_h5ad(lab.folder / "atlas.h5ad")
    lab.refuses("2,500 single cells", lab.folder / "atlas.h5ad", unit="counts")


def test_shallow_bulk_samples_import_and_so_do_cells_that_are_said_to_be_bulk(lab):
    assert value(lab.load(counts(20_000)), "SELECT samples FROM cohorts") == 60
    assert value(lab.load(counts(500), bulk=True), "SELECT samples FROM cohorts") == 60
