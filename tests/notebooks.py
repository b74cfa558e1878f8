"""Executing the example notebooks, each once. Both return their frames as lists of rows."""

import functools
import json
import os
import runpy
from pathlib import Path
from unittest import mock

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "examples" / "notebooks"
JUPYTER = FOLDER / "jupysql_tour.ipynb"

_PRINT_FRAMES = """
import json
print(json.dumps({
    "in_polars": in_polars.rows(),
    "in_pandas": in_pandas.to_dict("split")["data"],
    "curves": curves.to_dict("split")["data"],
}, default=lambda array: array.tolist()))
"""


@functools.cache
def jupysql(study):
    notebook = nbformat.read(JUPYTER, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(_PRINT_FRAMES))
    NotebookClient(notebook).execute(env=os.environ | {"COMI_SQL_STUDY": str(study)})
    frames = json.loads("".join(output.text for output in notebook.cells[-1].outputs))
    return {name: list(map(tuple, rows)) for name, rows in frames.items()}


@functools.cache
def marimo(study):
    with mock.patch.dict(os.environ, COMI_SQL_STUDY=str(study), MPLBACKEND="agg"):
        _, names = runpy.run_path(FOLDER / "marimo_tour.py")["app"].run()
    cells = names["in_pandas"].itertuples(index=False)
    return {
        "in_polars": names["in_polars"].rows(),
        "in_pandas": [(*scalars, sizes.tolist()) for *scalars, sizes in cells],
        "curves": names["curves"].rows(),
    }
