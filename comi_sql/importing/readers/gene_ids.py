"""Recognising gene names, compound ids such as TP53|7157, and the names of clinical variables."""

import re
from collections.abc import Sequence

from .. import human_genes
from .numbers import looks_numeric
from .table import key

GENE_COLUMNS = {
    "symbol": (
        *("hugo_symbol", "symbol", "gene_symbol", "gene_name", "hgnc_symbol", "genesymbol"),
        *("external_gene_name", "approved_symbol", "hugo_gene_symbol", "gene_symbols"),
        *("feature_name", "gene", "gene_names", "genes", "pg_genes", "ucsc_refgene_name"),
    ),
    "ensembl_id": ("ensembl_id", "ensembl_gene_id", "ensembl", "ensemblgeneid", "gene_ids"),
    "entrez_id": (
        *("entrez_gene_id", "entrez_id", "entrez", "entrezid", "entrezgene_id", "entrezgene"),
        *("entrez_gene", "entrezgeneid", "entrez_geneid", "ncbi_gene_id", "ncbi_geneid", "ncbi_id"),
    ),
    "chromosome": ("chromosome", "chrom", "chr", "chromosome_name"),
    "gene_type": ("gene_type", "gene_biotype", "biotype", "locus_group"),
}
PROBE_KEYS = ("id_ref", "probe", "probe_id", "probeid", "probeset", "probeset_id", "probe_set_id")
ID_KEYS = ("gene_id", "geneid", "id", *PROBE_KEYS, "name", "feature", "ilmnid")
_ANY_ID_KEYS = ("gene", "genes", "ensembl_id")
NAMING_KEYS = {
    *ID_KEYS,
    *(name for role in ("symbol", "ensembl_id", "entrez_id") for name in GENE_COLUMNS[role]),
}

ENSEMBL = r"ENS[A-Z]*GR?\d+(?:\.\d+)?(?:_PAR_Y)?"
_IDS = re.compile(rf"{ENSEMBL}|^AFFX-|\d_(\w_)?at$|^ILMN_\d")
_BESIDE_ENSEMBL = (
    re.compile(rf"(?P<id>{ENSEMBL})(?:[_:;,/ -]+|\.\.?(?=\D)| ?\()(?P<symbol>\w[^ ()]*?)[.)]?"),
    re.compile(rf"(?P<symbol>[^ ()]+?)(?:[_:;,/ .-]+| ?\()(?P<id>{ENSEMBL})[.)]?"),
)
_BESIDE_NUMBER = re.compile(r"(?P<symbol>[A-Za-z][^ ()]*?)(?: ?\(|\.\.)(?P<id>[1-9]\d*)[.)]")

# What is said of a patient or a sample, and the words that may go with it.
_TRAIT_WORDS = {
    *("age", "sex", "gender", "stage", "grade", "batch", "group", "class", "label", "condition"),
    *("purity", "bmi", "weight", "patient", "sample", "response", "outcome", "subtype", "cluster"),
    *("os", "dss", "dfs", "dfi", "pfs", "pfi", "rfs", "survival", "months", "days", "years"),
    *("time", "status", "event", "futime", "fustat", "censor", "censored", "cnsr", "death", "dead"),
    *("relapse", "recurrence", "followup", "riskscore", "treatment"),
}
_FILLERS = {"at", "to", "of", "diagnosis", "vital", "overall", "free", "last", "follow", "up", "id"}


def split_id(text: str) -> list[str]:
    """Split a compound id such as `TP53|7157`, `TP53 (7157)` or `ENSG00000141510_TP53` in two."""
    if text.count("|") == 1:
        return text.split("|")
    if not re.fullmatch(ENSEMBL, text):
        for pattern in (_BESIDE_NUMBER, *_BESIDE_ENSEMBL):
            if match := pattern.fullmatch(text):
                return [match["symbol"], match["id"]]
    return [text]


def are_genes(names: Sequence[str]) -> list[bool]:
    """Which names are surely genes. A number is not, nor C3 or F2, as samples are often called."""
    symbols = [split_id(name)[0] for name in names]
    respelled = [symbol.upper().replace(".", "-") for symbol in symbols]
    is_known = human_genes.rows_of(symbols).is_not_null()
    is_known |= human_genes.rows_of(respelled).is_not_null()
    return [
        bool(_IDS.search(name)) or (is_human and not re.fullmatch(r"[A-Za-z]?\d*|NA", symbol))
        for name, symbol, is_human in zip(names, symbols, is_known, strict=True)
    ]


def share_of_genes(names: Sequence[str]) -> float:
    """The share of the names that are genes, estimated from about 300 evenly spaced ones."""
    spaced = [name for name in names[:: len(names) // 300 + 1] if name]
    return sum(are_genes(spaced)) / max(len(spaced), 1)


def entrez_ids_of(symbols: Sequence[str]) -> list[str | None]:
    return human_genes.table()["entrez_id"].gather(human_genes.rows_of(symbols)).to_list()


def are_entrez_ids(names: Sequence[str]) -> bool:
    """Whether names are whole numbers that are mostly Entrez ids, and not a run like row
    numbers."""
    numbers = {int(name) for name in names if re.fullmatch(r"[0-9]{1,10}", name)}
    if not numbers or len(numbers) < 0.9 * len(set(names)):
        return False
    known = human_genes.rows_of([str(number) for number in numbers]).count()
    return known >= 0.7 * len(numbers) and len(numbers) < 0.8 * (max(numbers) - min(numbers) + 1)


def is_trait(name: str) -> bool:
    """Whether every word is about a patient or a sample, as in `OS.time` or `age at diagnosis`."""
    words = set(key(name).split("_")) - _FILLERS
    return bool(words) and words <= _TRAIT_WORDS


def mentions_trait(name: str) -> bool:
    return not _TRAIT_WORDS.isdisjoint(key(name).split("_"))


def gene_columns(keys: list[str], labels: list[list[str]]) -> dict[str, list[str]]:
    """Assign roles, such as `symbol`, to the columns beside the numbers, whose names are `keys`.

    The first column holds the ids, unless its values repeat as classes do.
    """
    if len(labels) > 1 and 2 * len(set(labels[0])) <= len(labels[0]) and keys[0] not in NAMING_KEYS:
        distinct = (i for i, cells in enumerate(labels) if 2 * len(set(cells)) > len(cells))
        names = (i for i in distinct if not any(map(looks_numeric, labels[i][:20])))
        if position := min(names, key=lambda i: keys[i] not in NAMING_KEYS, default=0):
            keys = [keys[position], *keys[1:]]
            labels = [labels[position], *labels[1:]]
    columns = {"gene_id": labels[0]}
    for role, role_keys in GENE_COLUMNS.items():
        positions = [keys.index(name) for name in role_keys if name in keys]
        # A first column called "gene" holds ids of any kind, and Ensembl ids show by their form.
        if positions := [
            position for position in positions if position or keys[0] not in _ANY_ID_KEYS
        ]:
            columns[role] = labels[positions[0]]
    if keys[0] not in PROBE_KEYS and any(map(str.isdigit, labels[0][:10])):
        is_stated = keys[0] == "geneid" and all(map(str.isdigit, labels[0]))
        if is_stated or are_entrez_ids(labels[0]):
            columns.setdefault("entrez_id", labels[0])
    if keys[:2] == ["name", "description"] and all(name.startswith("ENS") for name in labels[0]):
        columns.setdefault("symbol", labels[1])  # GTEx and CCLE keep their symbols there.
    if len(labels) > 1 and "symbol" not in columns and (symbols := symbol_column(labels)):
        columns["symbol"] = labels[symbols]
    return columns


def symbol_column(columns: list[list[str]]) -> int | None:
    """The position of the first column that mostly holds gene symbols, whatever it is called."""
    for position, cells in enumerate(columns):
        spaced = [cell.partition(";")[0] for cell in cells[:: len(cells) // 300 + 1] if cell]
        words = [cell for cell in spaced if not looks_numeric(cell) and not _IDS.search(cell)]
        if len(set(words)) > 1 and 2 * sum(are_genes(words)) > len(spaced) < 4 * len(set(words)):
            return position
    return None
