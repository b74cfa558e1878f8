"""An AnnData file: `X`, its layers and `raw`, with `obs` as the sample table."""

import math
import re
import shutil
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

from ...errors import ComiError, listed
from .matrix import Expression, Request
from .saved_objects import SavedObject, as_expression
from .source import library
from .table import key
from .text import open_bytes, unpacking


def recognises(path: Path) -> bool:
    return bool(re.search(r"(?i)\.h5ad(\.(gz|xz|bz2|zip))?$", path.name))


def read(path: Path, request: Request) -> Expression:
    anndata = library("anndata", "h5ad", path.name)
    name = path.name
    with ExitStack() as stack, unpacking(name), warnings.catch_warnings(action="ignore"):
        if path.suffix.lower() != ".h5ad":
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=request.scratch))
            with open_bytes(path) as (stream, _), (path := Path(folder, name)).open("wb") as file:
                shutil.copyfileobj(stream, file)
        data = anndata.read_h5ad(path, backed="r")
        stack.callback(data.file.close)
        matrices = {"X": data.X} if "X" in data.file else {}
        matrices |= {layer: values for layer, values in data.layers.items() if layer}
        genes = data.var
        if data.raw is not None:
            matrices["raw"] = data.raw.X
            # It often has more genes than X, and is read only where it is named.
            genes = data.raw.var if key(request.value_column or "") == "raw" else genes
        saved = SavedObject(
            matrices, genes.index, data.obs_names, genes, data.obs, samples_in_rows=True
        )
        if "log1p" in data.uns:
            # scanpy takes natural logarithms of X, and `raw` is usually set after that.
            base = float(data.uns["log1p"].get("base") or math.e)
            saved.log_bases = {"X": base, "raw": base}
        expression = as_expression(name, saved, request)
        is_scaled = {"mean", "std"} <= set(data.var.columns) and expression.log_base
        if is_scaled and (expression.matrix.read([0]) < 0).any():
            raise ComiError(
                f"{name}: scanpy has scaled X to z-scores, which give no fold changes. Name "
                f"another of {listed(matrices)} with --value-column."
            )
        return expression
