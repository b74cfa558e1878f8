"""Runs the manual's examples on the demo, and writes each answer that a page shows.

python docs/make_answers.py DEMO_STUDY. An example's answer follows the line `<!-- answer -->`.
"""

import contextlib
import re
import shlex
import sys
import tempfile
from pathlib import Path

from typer.testing import CliRunner

import comi_sql
from comi_sql.clients.cli import app

ROOT = Path(__file__).resolve().parents[1]
# The others set up another program, or are help's examples, and have tests of their own.
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if page.name not in ("shell.md", "serve.md", "notebooks.md", "sql.md")
]
_MARK = "\n<!-- answer -->\n"
_EXAMPLE = re.compile(
    rf"(^```(sql|sh|python)\n(.*?)^```\n)({_MARK}(?:```text\n.*?^```\n|(?:\|[^\n]*\n)*))?",
    re.MULTILINE | re.DOTALL,
)


def answered(page, study, folder):
    """The page's text with today's answers. Its examples run in order, in an empty folder."""
    (folder / "demo-study").symlink_to(study)
    (folder / "examples").symlink_to(ROOT / "examples")
    con, names = comi_sql.connect(study), {}

    def run(match):
        example, language, code, shown = match.groups()
        if language == "python":
            exec(code, names)
            return example
        answer = _of_sql(con, code) if language == "sql" else _of_commands(code)
        return example + (_MARK + answer) * bool(shown)

    with contextlib.chdir(folder):
        return _EXAMPLE.sub(run, page.read_text(encoding="utf-8"))


def _of_sql(con, code):
    for statement in con.extract_statements(code):
        if not (rows := con.execute(statement.query).fetchall()):
            raise ValueError(f"This has no rows: {statement.query}")
    names = [name for name, *_ in con.description]
    sides = [
        "--:" if any(type(x) in (int, float) for x in own) else "---"
        for own in zip(*rows, strict=True)
    ]
    lines = [names, sides, *(map(_cell, row) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value):
    if isinstance(value, list):
        return ", ".join(map(_cell, value[:4])) + ", …" * (len(value) > 4)
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.{2 if abs(value) < 0.01 else 3}g}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _of_commands(code):
    printed = ""
    for line in re.findall("^comi-sql (.*)", re.sub(r"\\?\n +", " ", code), re.MULTILINE):
        done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        if done.exit_code:
            raise ValueError(f"comi-sql {line} failed: {done.output}")
        printed = done.stdout
    return f"```text\n{printed.rstrip()}\n```\n"


if __name__ == "__main__":
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder:
            text = answered(page, Path(sys.argv[1]).resolve(), Path(folder))
        page.write_text(text, encoding="utf-8", newline="\n")
