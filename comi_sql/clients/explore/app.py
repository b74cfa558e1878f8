"""The explorer's addresses. A page comes at once with its form, and then asks for its panels."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import duckdb
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from ...design import rules
from ...design.gene_names import CLEAR_ALIAS
from ...engine.messages import plain_message
from ...errors import ComiError
from ...figures.pages import gene
from ...figures.pages.analysis import panel_of
from ...figures.pages.context import FEW_COHORTS, PageContext
from ...figures.pages.gene.rows import with_gene
from ...figures.pages.methods import methods_of
from ...figures.pages.page import ACROSS, render, templates
from ...figures.pages.parts import Panel
from ...figures.pages.user_settings import page_context
from ...figures.query import Connection, fetch
from ...figures.words import header
from . import forms
from .work import Workers

_SCRIPTS = ("tables.js", "page.js", "explore.js")
_GENE_SETTINGS = dict.fromkeys(forms.GENE_FIELDS, "NULL")
_QUESTIONS = {
    "differential_expression": "Which genes differ between two groups?",
    "group_scan": "Which genes differ among several groups, such as stages?",
    "cox_scan": "Which genes go with survival, beside age or stage?",
    "survival_scan": "For which genes do the high and the low half differ in survival?",
    "correlation_scan": "Which genes go with a gene, or with a number such as age?",
    "bimodal_survival": "Which genes have a low and a high level that differ in survival?",
    "comi_scores": "Which genes tell tumors from normals best?",
    "gsea": "Which pathways differ between two groups, or go with a gene?",
    "replication": "Do the genes that go with survival do so in other cohorts?",
    "signature_validation": "Does a score of several genes predict new patients' survival?",
}
_COMPLETIONS = {
    # A gene's own name goes before a longer one, and that before an alias.
    "genes": f"""SELECT gene, min(name) FILTER (name <> gene) FROM (
            SELECT gene, unnest([gene, symbol] || list_filter(list_concat(other_symbols, aliases),
                lambda other: regexp_matches(other, '{CLEAR_ALIAS}'))) AS name
            FROM genes WHERE cohort IN $2)
        WHERE starts_with(lower(name), lower($1)) GROUP BY gene
        ORDER BY NOT bool_or(lower(name) = lower($1)), NOT bool_or(name = gene), len(gene), gene
        LIMIT 12""",
    "columns": """SELECT DISTINCT name, NULL FROM attributes
        WHERE contains(name, lower($1)) AND cohort IN $2 ORDER BY len(name), name LIMIT 20""",
    "cohorts": """SELECT cohort, NULL FROM cohorts
        WHERE contains(lower(cohort), lower($1)) AND len($2) > 0 ORDER BY cohort""",
}

View = Callable[[Connection, Request], Response]


def application(workers: Workers) -> Starlette:
    def route(path: str, view: View, is_slow: bool = False) -> Route:
        async def answer(request: Request) -> Response:
            try:
                return await workers.run(
                    lambda con: view(con, request), request.is_disconnected, is_slow
                )
            except (ComiError, duckdb.Error) as error:
                return _fragment("error", 422, message=_message(error))

        return Route(path, answer)

    return Starlette(
        routes=[
            route("/", _home),
            route("/gene", _gene),
            route("/analysis", _analysis),
            route("/names", _names),
            route("/methods", _methods),
            route("/panel", _panel, is_slow=True),
            route("/result", _result, is_slow=True),
        ]
    )


def _home(con: Connection, request: Request) -> Response:
    cohorts = fetch(con, "FROM cohorts ORDER BY cohort").to_dicts()
    about = {
        name: (header(name), _QUESTIONS.get(name, analysis.description.split(". ")[0]))
        for name, analysis in forms.analyses().items()
    }
    first = {name: about.pop(name) for name in _QUESTIONS}
    return _page("home.html", title="comi-sql", cohorts=cohorts, first=first, others=about)


def _all_cohorts(con: Connection) -> list[str]:
    return sorted(fetch(con, "SELECT study_cohorts()").item().to_list())


def _chosen_cohorts(con: Connection, request: Request) -> list[str]:
    """The cohorts that the address names. By default it is all of a few, or the first of many."""
    if named := request.query_params.getlist("cohort"):
        return list(dict.fromkeys(named))
    cohorts = _all_cohorts(con)
    return cohorts if len(cohorts) <= FEW_COHORTS else cohorts[:1]


def _pairs(request: Request, *ignored: str) -> list[tuple[str, str]]:
    """The names and values in the address, but for the `ignored` names."""
    return [pair for pair in request.query_params.multi_items() if pair[0] not in ignored]


def _context_without_gene(
    con: Connection, request: Request, *ignored: str, is_strict: bool = False
) -> PageContext:
    """The cohorts and settings of a gene's page, without its gene. The `ignored` names in the
    address are not settings."""
    values = forms.values_of({"gene": "", **_GENE_SETTINGS}, _pairs(request, "cohort", *ignored))
    values.pop("gene")
    return page_context(con, _chosen_cohorts(con, request), values, is_strict)


def _gene_context(con: Connection, request: Request, is_strict: bool = False) -> PageContext:
    context = _context_without_gene(con, request, "of", "topic", is_strict=is_strict)
    return with_gene(context, request.query_params["gene"].strip())


def _gene(con: Connection, request: Request) -> Response:
    cohorts = _all_cohorts(con)
    chosen = _chosen_cohorts(con, request)
    pairs = _pairs(request, "cohort")
    name = request.query_params.get("gene", "")
    error = ""
    chapters = {}
    filled = [(field, text) for field, text in pairs if text]
    filled += [("cohort", cohort) for cohort in chosen]
    try:
        name = _gene_context(con, request, is_strict=True).gene
        chapters = {cohort: _panel_links(filled, cohort) for cohort in chosen}
        if len(chosen) > 1:
            chapters[ACROSS] = [(gene.POOLED.title, f"panel?{urlencode(filled)}", 2)]
    except (ComiError, duckdb.Error) as fault:
        error = _message(fault)
    fields = forms.fields(_GENE_SETTINGS, pairs, cohorts)
    return _page(
        "gene.html",
        422 if error else 200,
        title=name or "A gene",
        typed=request.query_params.get("gene", ""),
        fields=fields,
        cohorts={cohort: cohort in chosen for cohort in cohorts},
        chapters=chapters,
        error=error,
        query_string=urlencode(filled),
        genes=_gene_address(filled),
    )


def _panel_links(pairs: forms.Pairs, cohort: str) -> list[tuple[str, str, int]]:
    """The title, address and topic number of each panel of a cohort's chapter."""
    return [
        (topic.title, f"panel?{urlencode([*pairs, ('of', cohort), ('topic', number)])}", number)
        for number, topic in enumerate(gene.TOPICS)
    ]


def _gene_address(pairs: forms.Pairs) -> str:
    """The address of a gene's page with the same settings, to which a gene's name can be added."""
    kept = [
        (name.removesuffix("_name"), text)
        for name, text in pairs
        if text and name in (*forms.GENE_FIELDS, "cohort", "cohort_name")
    ]
    return f"gene?{urlencode([*kept, ('gene', '')])}"


def _panel(con: Connection, request: Request) -> Response:
    """One topic's panel for the cohort named by `of`, or else the panel that pools the cohorts."""
    context = _gene_context(con, request)
    topic = gene.POOLED
    if cohort := request.query_params.get("of"):
        topic_rule = rules.whole(0, len(gene.TOPICS) - 1)
        number = topic_rule.check("topic", request.query_params.get("topic"))
        context = context.for_cohort(rules.one_of(*context.cohorts).check("of", cohort))
        topic = gene.TOPICS[number]
    return _fragment("panel", panel=topic.panel(context))


def _methods(con: Connection, request: Request) -> Response:
    """The methods section, made of the sentences that the page's panels have brought."""
    context = _context_without_gene(con, request, "said")
    said = Panel("", methods=request.query_params.getlist("said"))
    return _fragment("methods", methods=methods_of(context, [said]))


def _analysis(con: Connection, request: Request) -> Response:
    analysis = forms.analysis(request.query_params.get("name", ""))
    pairs = _pairs(request, "name")
    values = dict(pairs)
    is_of_genes = values.get("assay", "").lower() in ("", "expression", "mutation", "copy_number")
    cohorts = [("cohort", name.strip()) for name in values.get("cohort_names", "").split(",")]
    return _page(
        "analysis.html",
        title=header(analysis.name),
        item=analysis,
        fields=forms.fields(forms.defaults_of(analysis), pairs, _all_cohorts(con)),
        result=f"result?{request.url.query}" if pairs else "",
        genes=_gene_address([*_pairs(request, "assay"), *cohorts]) if is_of_genes else "",
    )


def _result(con: Connection, request: Request) -> Response:
    analysis = forms.analysis(request.query_params.get("name", ""))
    values = forms.values_of(forms.defaults_of(analysis), _pairs(request, "name"))
    return _fragment("panel", panel=panel_of(con, analysis, values))


def _names(con: Connection, request: Request) -> Response:
    """The names that complete what is being typed into a field."""
    query = _COMPLETIONS[rules.one_of(*_COMPLETIONS).check("of", request.query_params.get("of"))]
    cohorts = _chosen_cohorts(con, request)[:FEW_COHORTS]
    return JSONResponse(fetch(con, query, request.query_params.get("text", ""), cohorts).rows())


def _page(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse("".join(render(f"explore-{name}", _SCRIPTS, **values)), status)


def _fragment(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(templates().get_template(f"explore-{name}.html").render(**values), status)


def _message(error: Exception) -> str:
    return plain_message(error) if isinstance(error, duckdb.Error) else str(error)
