"""Classifying mutation calls: their gene, whether they pass, and whether they are silent."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection

import polars as pl

from ...errors import listed
from .. import human_genes
from ..readers.numbers import is_missing
from ..readers.table import key
from .genes import chromosome, ensembl_id, entrez_id
from .report import Report

# Patterns for the variant classes of MAF and ANNOVAR, and for the Sequence Ontology's terms.
_NON_SILENT = re.compile(
    r"missense|nonsense(?!_mediated)|non_?synonymous|non_?silent|non_?stop|frame_?shift|in_?frame"
    r"|protein_altering|fusion|splice_(site|donor(_variant|$)|acceptor)|^(exonic_)?splic(e|ing)$"
    r"|translation_start|start_?(los[st]|codon)|initiator_codon|de_novo_start|stop_?(gain|los[st])"
    r"|stop_codon|truncat|large_del|exon_loss|ablation|^(indel|itd|ptd)$|tandem_dup"
)
_SILENT = re.compile(
    r"silent|synonymous|intron|utr|flank|igr|rna(_|$)|splice_(region|polypyr|donor_(5th|region))"
    r"|stream|intergenic|non_?coding|retained|regulatory|tf_?b|promoter"
)
_PROTEIN_CHANGE = re.compile(r"(?:^|p\.)\(?(?P<old>[A-Z*](?:[a-z]{2})?)\d+(?P<new>[^,;:)\s]+)")
_PROMOTER = re.compile(r"(^|_)(5_?|five_prime_)flank|upstream|promoter")
# On chromosome 5, in GRCh37 and GRCh38 alike: around TERT, and the core of its promoter.
_TERT_LOCUS = (1_250_000, 1_310_000)
_TERT_PROMOTER = (1_294_980, 1_295_500)

# MC3's wga, native_wga_mix and nonpreferredpair describe a whole sample, and not a call.
_PASSING = {
    "pass",
    "passed",
    "keep",
    "ok",
    "true",
    ".",
    "wga",
    "native_wga_mix",
    "nonpreferredpair",
}
_NOT_SOMATIC = {"germline", "wildtype", "wild_type", "loh", "uncalled", "none", "reference"}
_DISPROVED = {"invalid", "redacted", "wildtype"}
_NO_GENE = {"", ".", "-", "unknown", "na", "none", "0"}


def classified_calls(
    rows: pl.DataFrame, kept_words: Collection[str], report: Report
) -> pl.DataFrame:
    """The calls with a single name for each `gene`, and three more columns.

    `is_silent` is null if neither the class nor the protein change tells. `is_promoter` marks
    TERT's promoter. `reason` says why a call is rejected, and is null if it is accepted. The
    statuses and filters in `kept_words` reject no call.
    """
    kept = {word.casefold() for word in kept_words}
    # pandas writes None for a blank, which shows where no call is said to be somatic.
    if not any("somatic" in text.lower() for text in rows["mutation_status"].unique()):
        kept.add("none")
    rows = _with_gene_names(rows, report)
    reason = pl.coalesce(
        _map_distinct(rows, "mutation_status", lambda text: _status(text, _NOT_SOMATIC - kept, "")),
        _map_distinct(
            rows, "validation_status", lambda t: _status(t, _DISPROVED - kept, "validation: ")
        ),
        _map_distinct(
            rows, "filter", lambda text: "failed FILTER" if failed_filters(text) - kept else None
        ),
        pl.when(pl.col("gene") == "").then(pl.lit("no gene", pl.Categorical)),
    )
    by_class = pl.coalesce(
        _map_distinct(rows, name, _is_silent, pl.Boolean) for name in ("effect", "region")
    )
    unclear = rows.filter(by_class.is_null())
    by_protein = _map_distinct(unclear, "protein_change", _is_synonymous, pl.Boolean)
    # A table without classes lists mutations that count, unless it shows otherwise.
    is_unclassed = pl.when(pl.col("effect") == "mutation").then(False)
    effect = pl.when(pl.col("effect").is_in(["", "."]) & (pl.col("region") != ""))
    rows = rows.with_columns(
        reason=reason,
        is_silent=pl.coalesce(by_class, by_protein, is_unclassed),
        effect=effect.then("region").otherwise("effect"),
    )
    is_promoter = _map_distinct(
        rows, "effect", lambda text: bool(_PROMOTER.search(key(text))), pl.Boolean
    )
    is_far = pl.col("start").is_between(*_TERT_LOCUS) & ~pl.col("start").is_between(*_TERT_PROMOTER)
    is_promoter &= (pl.col("gene") == "TERT") & ~is_far.fill_null(False)
    return rows.with_columns(is_promoter=is_promoter, is_silent=pl.col("is_silent") & ~is_promoter)


def failed_filters(text: str) -> set[str]:
    """The names of the filters that a call failed, from its FILTER cell."""
    tags = (tag.strip().casefold() for tag in re.split("[;,|]", text))
    return {tag for tag in tags if tag not in _PASSING and not is_missing(tag)}


def _map_distinct(
    rows: pl.DataFrame,
    column: str,
    function: Callable[[str], object],
    dtype: type[pl.DataType] = pl.Categorical,
) -> pl.Expr:
    """An expression that applies a Python function to a column, once for each distinct cell."""
    cells = rows[column].unique()
    results = pl.Series(list(map(function, cells)), dtype=dtype)
    return pl.col(column).replace_strict(cells, results, default=None, return_dtype=dtype)


def _status(text: str, rejected: set[str], prefix: str) -> str | None:
    return f"{prefix}{key(text)}" if key(text) in rejected else None


def _is_silent(effect: str) -> bool | None:
    if _NON_SILENT.search(key(effect)):
        return False
    return True if _SILENT.search(key(effect)) else None


def _is_synonymous(change: str) -> bool | None:
    """Whether a change such as p.R175H or p.Thr125= is synonymous, or None if it is unclear."""
    if change.startswith(("p.=", "p.(=)")):
        return True
    match = _PROTEIN_CHANGE.search(change)
    if match is None or match["new"] == "?":
        return None
    return match["new"] in ("=", "%3D", match["old"])


def _with_gene_names(rows: pl.DataFrame, report: Report) -> pl.DataFrame:
    """The calls with one name for each gene.

    A gene keeps the file's symbol. One that has several symbols in the file, or only an id, gets
    its current symbol.
    """
    columns = ["gene", "entrez_id", "chromosome"]
    # ANNOVAR sets apart overlapping genes by semicolons. The mutation is in each.
    each_gene = pl.col("gene").cast(pl.String).str.split(";").list.unique()
    distinct = rows.select(columns).unique().with_columns(given=each_gene).explode("given")
    given = ["" if name.casefold() in _NO_GENE else name for name in distinct["given"]]
    current = _current_symbols(given, distinct["entrez_id"].to_list(), distinct["chromosome"])
    spellings = defaultdict(set)
    for name, symbol in zip(given, current, strict=True):
        spellings[symbol].add(name)
    by_name = human_genes.symbols_of(given)
    names = [
        name if spellings[symbol] == {name} and symbol == same and not _is_id(name) else symbol
        for name, symbol, same in zip(given, current, by_name, strict=True)
    ]
    renamed = {
        f"{old} as {new}"
        for old, new in zip(given, names, strict=True)
        if old and old != new and not _is_id(old)
    }
    if renamed:
        report.notes.append(f"Genes that count under another name: {listed(sorted(renamed), 5)}.")
    distinct = distinct.with_columns(name=pl.Series(names, dtype=pl.Categorical)).drop("given")
    return rows.join(distinct, columns).drop("gene", "entrez_id").rename({"name": "gene"})


def _is_id(name: str) -> bool:
    return bool(ensembl_id(name) or entrez_id(name))


def _current_symbols(names: list[str], entrez_ids: list[str], chromosomes: pl.Series) -> list[str]:
    """The current symbol for each gene name of a mutation table.

    A current symbol is taken as it is. An earlier one may have been two genes', as MLL2 was, so the
    Entrez id decides first, and a match on another chromosome does not count.
    """
    written = set(names)
    names = [name.upper() if name.upper() in written else name for name in names]
    keys = [ensembl_id(name) or entrez_id(name) or name for name in names]
    known = human_genes.table().select(pl.all().gather(human_genes.rows_of(keys)))
    by_entrez = human_genes.symbols_of(list(map(entrez_id, entrez_ids)))
    symbols = []
    for row, (symbol, known_chromosome) in enumerate(
        known.select("symbol", "chromosome").iter_rows()
    ):
        is_elsewhere = chromosome(chromosomes[row]) not in (None, "23", "24", known_chromosome)
        if symbol != names[row]:
            symbol = by_entrez[row] or (None if is_elsewhere and not _is_id(names[row]) else symbol)
        symbols.append(symbol or names[row] or entrez_id(entrez_ids[row]) or "")
    return symbols
