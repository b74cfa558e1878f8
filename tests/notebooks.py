"""Executing the example notebooks, each once. Their frames come back as lists of rows."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "examples" / "notebooks"
JUPYTER = FOLDER / "jupysql_tour.ipynb"

_RUN_MARIMO = """
import runpy, sys
globals().update(runpy.run_path(sys.argv[1])["app"].run()[1])
curves = curves.to_pandas()
"""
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
    NotebookClient(notebook).execute(env=_environment(study))
    return _frames("".join(output.text for output in notebook.cells[-1].outputs))


@functools.cache
def marimo(study):
    command = [sys.executable, "-c", _RUN_MARIMO + _PRINT_FRAMES, FOLDER / "marimo_tour.py"]
    done = subprocess.run(command, env=_environment(study), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return _frames(done.stdout.splitlines()[-1])


def _environment(study):
    return os.environ | {"COMI_SQL_STUDY": str(study)}


def _frames(printed):
    return {name: list(map(tuple, rows)) for name, rows in json.loads(printed).items()}
