"""Writes docs/sql.md from the comments in sql/ and the declarations of the parameters."""

import re
import tempfile
from pathlib import Path

import comi_sql
from comi_sql.design.parameters import PARAMETERS
from comi_sql.engine.catalog import column_help, definitions
from comi_sql.simulate import simulate_cohort

PAGE = Path(__file__).with_name("sql.md")
EXAMPLES = {"{cohort}": "'DEMO_A'", "{gene}": "'SWITCH1'", "{gene_set}": "'cancer-related'"}
IMPORTED = ("OS_MONTHS", "OS_STATUS", "library_size")

INTRODUCTION = """# SQL reference

`docs/make_reference.py` writes this page. `FROM comi_help` has the same entries, with examples for your study.
[The methods](methods.md) define the statistics.

- An analysis is a macro that takes a cohort. Most are also a view of the same name, with the defaults, over
  every cohort that has the data. `WHERE cohort = 'X'` on a view computes only that cohort.
- A wrong cohort, gene, variable, value or parameter is an error that gives the nearest choices. So is a cohort that
  lacks the data, which a view and `all_cohorts()` pass over.
- An argument may be a constant, a bound parameter, a subquery, another analysis or a column of the surrounding query.
  Each is computed once. DuckDB cannot run a macro inside its own argument: put the inner call in a CTE.
- Each call computes again. To use a result twice, put it in a CTE or a table.
- Aggregates hold their rows in memory. In one query, `comi_score` and `km_curve` take up to 20 million, `logrank_test`
  10 million and `cox_fit` 5 million. For a whole cohort, use the scans.
- Names that start with `_` are private.

## Variables

A variable is any value that a sample has. Whatever takes a column or a gene takes any variable.

| Variable | Written |
|---|---|
| A sample or clinical column | `'age'`, or `'column:age'` |
| A gene | `'gene:FOXM1'`. Where the parameter is a gene, `'FOXM1'` in any letter case; elsewhere, its exact name if no column has it. |
| A feature of an assay | `'expression:FOXM1'` |
| Your own | The name of a field of `variables` |

A gene enters a model as its `log2_value`. Where a number must make groups, `split` cuts it into `'low'` and `'high'`, at a value
that the tumors give. But its own values are the groups inside `factor(...)`, where `target` or `reference` names one, and in
`stratify_by` if they are whole and no `split` is given. A `split` with nothing to cut is an error.
`compared_samples` shows who is on each side.

```sql
FROM differential_expression('DEMO_A', group_by := 'stage', target := ['III', 'IV']);  -- against the rest
FROM comi_scores('DEMO_A', group_by := 'gene:SWITCH1');                                -- high against low
FROM cox_model('DEMO_A', 'RISK01', adjust_for := ['stage', 'gene:RISK02'], reference := {'stage': 'I'});
FROM cox_scan('DEMO_A', stratify_by := 'older',
    variables := ARRAY(SELECT {'patient': patient, 'older': age > 60} FROM patients WHERE cohort = 'DEMO_A'));
SELECT k.* FROM (VALUES ('RISK01'), ('stage')) AS g(name), kaplan_meier('DEMO_A', g.name) AS k;
```

## Parameters

Where a parameter takes a list, one item stands for a list of it. [The methods](methods.md) say more of
[the universe](methods.md#the-universe) and of [the bimodality paper's parameters](methods.md#bimodal-genes).

| Parameter | Meaning |
|---|---|"""


def page():
    public = [item for item in definitions() if item.is_public]
    views = {item.name for item in public if item.kind == "view"}
    macros = {item.name for item in public if item.kind == "table macro"}
    sections = {
        "Data": [item for item in public if item.kind == "view" and item.name not in macros],
        "Analyses": [item for item in public if item.kind == "table macro"],
        "Functions": [item for item in public if item.kind == "function"],
    }
    lines = (
        f"| `{own.name}` | {own.help.replace('|', chr(92) + '|')} |" for own in PARAMETERS.values()
    )
    parts = [INTRODUCTION, *sorted(lines), ""]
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
        needed = ["NULL" for default in item.signature.values() if not default]
        call = "" if item.kind == "view" else f"({', '.join(needed)})"
        columns = [c for c in con.sql(f"FROM {item.name}{call}").columns if c not in IMPORTED]
        rows = (f"| `{name}` | {column_help(item.name, name)} |\n" for name in columns)
        lines.append(f"| Column | Meaning |\n|---|---|\n{''.join(rows)}")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
