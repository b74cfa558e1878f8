"""Writes docs/sql.md from the declarations of the analyses, views, functions and parameters."""

import itertools
import re
from pathlib import Path

from comi_sql.design.parameters import PARAMETERS
from comi_sql.engine.catalog import functions, public_analyses, views

PAGE = Path(__file__).with_name("sql.md")
EXAMPLES = {"{cohort}": "'DEMO_A'", "{gene}": "'SWITCH1'", "{gene_set}": "'cancer-related'"}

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
    of_data = [view for name, view in views().items() if name not in public_analyses()]
    sections = {
        "Analyses": public_analyses().values(),
        "Data": of_data,
        "Functions": functions().values(),
    }
    parameters = (
        f"| `{parameter.name}` | {parameter.help.replace('|', chr(92) + '|')} |"
        for parameter in PARAMETERS.values()
    )
    parts = [INTRODUCTION, *sorted(parameters), ""]
    for title, entries in sections.items():
        parts.append(f"## {title}\n\n{_contents(entries)}\n")
        parts += map(_entry, entries)
    return "\n".join(parts)


def _contents(entries):
    lines = []
    for topic, of_topic in itertools.groupby(entries, lambda entry: entry.topic):
        links = " · ".join(f"[{entry.name}](#{entry.name})" for entry in of_topic)
        lines.append(f"| {topic} | {links} |")
    return "\n".join(["| Topic | Names |", "|---|---|", *lines])


def _entry(entry):
    example = re.sub(r"\{\w+\}", lambda match: EXAMPLES[match[0]], entry.example)
    lines = [f"### {entry.name}\n"]
    if entry.kind != "view":
        also = ". Also a view." if entry.name in views() else ""
        lines.append(f"`{entry.name}({entry.signature_sql})`{also}\n")
    lines += [f"{entry.description}\n", f"```sql\n{example};\n```\n"]
    if entry.kind != "function":
        rows = "".join(f"| `{name}` | {meaning} |\n" for name, meaning in entry.meanings.items())
        lines.append(f"| Column | Meaning |\n|---|---|\n{rows}")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
