"""Writes docs/sql.md from the comments in sql/ and from comi_sql/columns.toml."""

import re
import tempfile
from pathlib import Path

import comi_sql
from comi_sql.engine.catalog import column_help, definitions
from comi_sql.simulate import simulate_cohort

PAGE = Path(__file__).with_name("sql.md")
EXAMPLES = {"{cohort}": "'DEMO_A'", "{gene}": "'SWITCH1'", "{gene_set}": "'cancer-related'"}
REQUIRED = {
    "cohort_name": "'DEMO_A'",
    "gene_name": "'UP01'",
    "gene_set_name": "''",
    "genes": "['UP01']",
}
IMPORTED = ("OS_MONTHS", "OS_STATUS", "library_size")

INTRODUCTION = """# SQL reference

`docs/make_reference.py` writes this page. `FROM comi_help` has the same entries, with examples for your study.
[The methods](methods.md) define the statistics.

- An analysis is a macro that takes a cohort. Most are also a view of the same name, with the defaults, over
  every cohort that has the data. `WHERE cohort = 'X'` on a view computes only that cohort.
- A wrong cohort, gene, column or value is an error that gives the choices. So is a cohort that lacks the
  data, which a view and `all_cohorts()` pass over.
- An argument is a constant, a bound parameter, a variable or a subquery. It cannot be a column of the query.
  If DuckDB reports a recursion, as for a macro inside itself, move the inner call to a CTE.
- Each call computes again. To use a result twice, put it in a CTE or a table.
- Names that start with `_` are private.

## Parameters

| Parameter | Meaning |
|---|---|
| `subset` | The patients whose samples count, normals too, such as `ARRAY(SELECT patient FROM patients WHERE ...)`. Where cohorts share ids, select `cohort \\|\\| '/' \\|\\| patient`. |
| `universe` | [The genes that are tested and ranked](methods.md#the-universe): `'coding'`, `'expressed'` or `'all'`. NULL gives each analysis within its own default. |
| `gene_name` | A symbol in any letter case, an earlier symbol, an alias or an id. The gene is scored whatever the universe. |
| `group_by`, `control`, `target` | A sample or clinical column and two of its values, in any letter case |
| `sigma` | CoMI's mean SD, in place of the cohort's own |
| `paired` | Compare within patients who have a sample in each group |
| `endpoint`, `horizon` | Such as `'OS'` or `'PFS'`; and the month at which follow-up is censored |
| `adjust_for`, `stratify_by` | A list of columns; and a column whose levels each have their own baseline hazard |
| `factor(...)` in `adjust_for` | Text is a category, of up to 30 levels, and a number is linear. `'factor(grade)'` makes a number a category, as does a name that ends in batch, plate, site, center, hospital, lab, cluster or subtype. |
| `split` | `'median'`, `'quartile'` or `'best'`; in `kaplan_meier`, also `'mode'` |
| `use_log` | `'none'`, `'log2'`, `'log10'`, `'log2p1'`, or `'both'` for the first and the last |
| `min_expression` to `max_uncertainty` | [The bimodality paper's](methods.md#bimodal-genes) |
| `method`, `methods` | Of `all_methods()`; in `signature_validation`, `'comi'` or `'cox'` |
| `top`, `size`, `cutoffs` | How many top genes |
| `genes`, `weights` | Your own signature. Genes go by any name, as `gene_name`. |
| `clusters`, `linkage` | `linkage` is `'ward'`, `'complete'`, `'average'` or `'single'`. Clustering holds every pair's distance, so it takes up to 12,000 tumors. |
| `collection`, `min_size` | Of gene sets; and the fewest genes of the universe that a pathway may have |
| `max_q` | A top gene counts for a pathway only if its moderated t has this q or less. 1 counts them all. |
| `permutations`, `resamples`, `folds`, `seed` | Up to 1,000 draws, and 20 folds |
"""


def page():
    public = [item for item in definitions() if item.is_public]
    views = {item.name for item in public if item.kind == "view"}
    macros = {item.name for item in public if item.kind == "table macro"}
    sections = {
        "Data": [item for item in public if item.kind == "view" and item.name not in macros],
        "Analyses": [item for item in public if item.kind == "table macro"],
        "Functions": [item for item in public if item.kind == "function"],
    }
    parts = [INTRODUCTION]
    with tempfile.TemporaryDirectory() as folder:
        con = _connect(folder)
        for title, items in sections.items():
            links = " · ".join(f"[{item.name}](#{item.name})" for item in items)
            parts.append(f"## {title}\n\n{links}\n")
            parts += [_entry(con, item, item.name in views) for item in items]
    return "\n".join(parts)


def _connect(folder):
    cohort = simulate_cohort(20, 5, 1, 200)
    follow_up = cohort.clinical.select("patient", "OS_MONTHS", "OS_STATUS")
    for name in ("DEMO_A", "DEMO_B"):
        tables = {"samples": cohort.samples, "clinical": follow_up}
        comi_sql.import_cohort(folder, name, cohort.expression, unit="counts", **tables)
    return comi_sql.connect(folder)


def _entry(con, item, is_view):
    example = re.sub(r"\{\w+\}", lambda match: EXAMPLES[match[0]], item.example)
    lines = [f"### {item.name}\n"]
    if item.kind != "view":
        lines.append(f"`{item.name}({item.parameters})`{'. Also a view.' * is_view}\n")
    lines += [f"{item.description}\n", f"```sql\n{example};\n```\n"]
    if item.kind != "function":
        needed = [REQUIRED[name] for name in item.parameters.split(", ") if name in REQUIRED]
        call = "" if item.kind == "view" else f"({', '.join(needed)})"
        columns = [c for c in con.sql(f"FROM {item.name}{call}").columns if c not in IMPORTED]
        rows = (f"| `{name}` | {column_help(item.name, name)} |\n" for name in columns)
        lines.append(f"| Column | Meaning |\n|---|---|\n{''.join(rows)}")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
