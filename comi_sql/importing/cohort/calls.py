"""What each row of a mutation table is: a call that holds or not, of which gene, and whether it
changes the protein."""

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

# Of the keys of MAF's classes, ANNOVAR's, and the Sequence Ontology's terms.
_CHANGING = re.compile(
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
_TERT_LOCUS, _TERT_PROMOTER = (1_250_000, 1_310_000), (1_294_980, 1_295_500)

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


def judged(rows: pl.DataFrame, kept_words: Collection[str], report: Report) -> pl.DataFrame:
    """The rows with one name for each `gene`, with `is_silent`, which is null if the class does not
    tell, and with the `reason` for which a call is rejected. `kept_words` reject none."""
    kept = {word.casefold() for word in kept_words}
    # pandas writes None for a blank, which shows where no call is said to be somatic.
    if not any("somatic" in text.lower() for text in rows["mutation_status"].unique()):
        kept.add("none")
    rows = _named(rows, report)
    reason = pl.coalesce(
        _each(rows, "mutation_status", lambda text: _status(text, _NOT_SOMATIC - kept, "")),
        _each(rows, "validation_status", lambda t: _status(t, _DISPROVED - kept, "validation: ")),
        _each(
            rows, "filter", lambda text: "failed FILTER" if failed_filters(text) - kept else None
        ),
        pl.when(pl.col("gene") == "").then(pl.lit("no gene", pl.Categorical)),
    )
    by_class = pl.coalesce(
        _each(rows, name, _is_silent, pl.Boolean) for name in ("effect", "region")
    )
    unclear = rows.filter(by_class.is_null())
    by_protein = _each(unclear, "protein_change", _keeps_protein, pl.Boolean)
    # A table without classes lists mutations that count, unless it shows otherwise.
    is_unclassed = pl.when(pl.col("effect") == "mutation").then(False)
    effect = pl.when(pl.col("effect").is_in(["", "."]) & (pl.col("region") != ""))
    rows = rows.with_columns(
        reason=reason,
        is_silent=pl.coalesce(by_class, by_protein, is_unclassed),
        effect=effect.then("region").otherwise("effect"),
    )
    is_promoter = _each(rows, "effect", lambda text: bool(_PROMOTER.search(key(text))), pl.Boolean)
    is_far = pl.col("start").is_between(*_TERT_LOCUS) & ~pl.col("start").is_between(*_TERT_PROMOTER)
    is_promoter &= (pl.col("gene") == "TERT") & ~is_far.fill_null(False)
    return rows.with_columns(is_promoter=is_promoter, is_silent=pl.col("is_silent") & ~is_promoter)


def failed_filters(text: str) -> set[str]:
    tags = (tag.strip().casefold() for tag in re.split("[;,|]", text))
    return {tag for tag in tags if tag not in _PASSING and not is_missing(tag)}


def _each(
    rows: pl.DataFrame,
    column: str,
    function: Callable[[str], object],
    kind: type[pl.DataType] = pl.Categorical,
) -> pl.Expr:
    """The function of a column, called once for each of the distinct cells that these rows have."""
    cells = rows[column].unique()
    results = pl.Series(list(map(function, cells)), dtype=kind)
    return pl.col(column).replace_strict(cells, results, default=None, return_dtype=kind)


def _status(text: str, rejected: set[str], prefix: str) -> str | None:
    return f"{prefix}{key(text)}" if key(text) in rejected else None


def _is_silent(effect: str) -> bool | None:
    if _CHANGING.search(key(effect)):
        return False
    return True if _SILENT.search(key(effect)) else None


def _keeps_protein(change: str) -> bool | None:
    """From the likes of p.R175H, p.Thr125= and E746_A750del."""
    if change.startswith(("p.=", "p.(=)")):
        return True
    match = _PROTEIN_CHANGE.search(change)
    if match is None or match["new"] == "?":
        return None
    return match["new"] in ("=", "%3D", match["old"])


def _named(rows: pl.DataFrame, report: Report) -> pl.DataFrame:
    """A gene keeps the file's symbol. One that has several in the file, or only an id, gets its
    present symbol."""
    columns = ["gene", "entrez_id", "chromosome"]
    # ANNOVAR sets apart overlapping genes by semicolons. The mutation is in each.
    each_gene = pl.col("gene").cast(pl.String).str.split(";").list.unique()
    distinct = rows.select(columns).unique().with_columns(given=each_gene).explode("given")
    given = ["" if name.casefold() in _NO_GENE else name for name in distinct["given"]]
    present = _present_symbols(given, distinct["entrez_id"].to_list(), distinct["chromosome"])
    spellings = defaultdict(set)
    for name, symbol in zip(given, present, strict=True):
        spellings[symbol].add(name)
    by_name = human_genes.symbols_of(given)
    names = [
        name if spellings[symbol] == {name} and symbol == same and not _is_id(name) else symbol
        for name, symbol, same in zip(given, present, by_name, strict=True)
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


def _present_symbols(names: list[str], numbers: list[str], chromosomes: pl.Series) -> list[str]:
    """A present symbol is that gene. An earlier one may have been two genes', as MLL2 was, so the
    Entrez id decides before it, and it does not count on another chromosome."""
    written = set(names)
    names = [name.upper() if name.upper() in written else name for name in names]
    keys = [ensembl_id(name) or entrez_id(name) or name for name in names]
    known = human_genes.table().select(pl.all().gather(human_genes.rows_of(keys)))
    by_number = human_genes.symbols_of(list(map(entrez_id, numbers)))
    found = []
    for row, (symbol, place) in enumerate(known.select("symbol", "chromosome").iter_rows()):
        is_elsewhere = chromosome(chromosomes[row]) not in (None, "23", "24", place)
        if symbol != names[row]:
            symbol = by_number[row] or (None if is_elsewhere and not _is_id(names[row]) else symbol)
        found.append(symbol or names[row] or entrez_id(numbers[row]) or "")
    return found
