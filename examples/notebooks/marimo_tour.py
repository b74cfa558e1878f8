import marimo

__generated_with = "0.26.1"
app = marimo.App(sql_output="polars")


@app.cell(hide_code=True)
def _(mo):
    mo.md("""
    # comi-sql in marimo

    This opens the study that `COMI_SQL_STUDY` names, or `demo-study`, which `comi-sql demo` makes.
    """)
    return


@app.cell
def _():
    import os

    import marimo as mo
    import matplotlib.pyplot as plt

    import comi_sql

    con = comi_sql.connect(os.environ.get("COMI_SQL_STUDY", "demo-study"))
    return con, mo, plt


@app.cell
def _(con, mo):
    usable = mo.sql(
        """
        SELECT cohort, genes, tumors, normals
        FROM cohorts
        WHERE normals > 0 AND 'OS' IN endpoints
        ORDER BY cohort
        """,
        engine=con,
    )
    return (usable,)


@app.cell
def _(mo, usable):
    cohort = mo.ui.dropdown(usable["cohort"].to_list(), value=usable["cohort"][0], label="Cohort")
    horizon = mo.ui.slider(6, 120, step=6, value=24, debounce=True, show_value=True, label="Months")
    mo.hstack([cohort, horizon], justify="start")
    return cohort, horizon


@app.cell(hide_code=True)
def _(mo):
    mo.md("""
    ## Bimodal genes, with their CoMI and their survival

    A view has an analysis's defaults, and the macro of the same name takes parameters.
    """)
    return


@app.cell
def _(cohort, con, horizon, mo):
    in_polars = mo.sql(
        f"""
        SELECT s.gene, b.use_log, s.rank, s.comi, b.p_value, b.mode_sizes
        FROM comi_scores AS s
        JOIN bimodal_survival('{cohort.value}', horizon := {horizon.value}) AS b
            USING (cohort, gene)
        WHERE s.cohort = '{cohort.value}'
        ORDER BY b.p_value, s.gene, b.use_log
        """,
        engine=con,
    )
    return (in_polars,)


@app.cell
def _(in_polars):
    in_pandas = in_polars.to_pandas()
    in_pandas.describe()
    return


@app.cell(hide_code=True)
def _(mo):
    mo.md("""
    ## The survival curves of the first of them
    """)
    return


@app.cell
def _(in_polars):
    gene, use_log = in_polars.select("gene", "use_log").row(0)
    return gene, use_log


@app.cell
def _(cohort, con, gene, horizon, mo, use_log):
    curves = mo.sql(
        f"""
        SELECT stratum, months, survival
        FROM kaplan_meier(
            '{cohort.value}', '{gene}',
            split := 'mode', use_log := '{use_log}', horizon := {horizon.value}
        )
        ORDER BY stratum, months
        """,
        output=False,
        engine=con,
    )
    return (curves,)


@app.cell
def _(curves, gene, plt):
    _, axes = plt.subplots()
    for (stratum,), curve in curves.group_by("stratum", maintain_order=True):
        axes.step(curve["months"], curve["survival"], where="post", label=stratum)
    axes.set(title=gene, xlabel="Months", ylabel="Overall survival", ylim=(0, 1.02))
    axes.legend()
    plt.gca()
    return


if __name__ == "__main__":
    app.run()
