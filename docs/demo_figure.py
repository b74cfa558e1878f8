"""Draw the README's picture from the demo: python docs/demo_figure.py STUDY FILE"""

import sys

from duckdb import DuckDBPyConnection
from matplotlib.figure import Figure

import comi_sql
from comi_sql import plots


def draw(con: DuckDBPyConnection) -> Figure:
    figure, (left, middle, right) = plots.panels(3, columns=3)
    plots.fold_change(con, "DEMO_A", labels=6, ax=left)
    plots.density(con, "DEMO_A", "SWITCH1", ax=middle)
    plots.kaplan_meier(con, "DEMO_A", "SWITCH1", split="mode", ax=right)
    return figure


if __name__ == "__main__":
    study, file = sys.argv[1:]
    plots.save(draw(comi_sql.connect(study)), file, dpi=130)
