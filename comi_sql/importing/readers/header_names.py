"""What a wide table's column names say: which are annotation or statistics, and which measure of
which sample each of the others holds."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from ...errors import ComiError, listed
from .gene_ids import GENE_COLUMNS, ID_KEYS, are_genes
from .matrix import Request
from .table import key

ROLE_KEYS = {name for names in GENE_COLUMNS.values() for name in names}
ANNOTATION_KEYS = {
    *ID_KEYS,
    *ROLE_KEYS,
    *("description", "start", "end", "stop", "strand", "width", "gc", "position", "pos", "mapinfo"),
    *("start_position", "end_position", "gene_start", "gene_end", "chromstart", "chromend"),
    *("genename", "cytoband", "locus_id", "transcript_id", "transcript_id_s", "hgnc_id", "tax_id"),
    *("reverse", "contaminant", "potential_contaminant", "only_identified_by_site"),
}

# Patterns of a name's key. The first marks a statistic or annotation wherever it stands.
_STATISTIC = re.compile(
    r"(^|_)([pq]_?val(ue)?s?|p_?adj(ust(ed)?)?|adj_p|fdr|fwer|log_?(2|10)?_?(fc|fold\w*)|lfc(se)?"
    r"|fold_?change|base_?mean\w*|aveexpr|mean|average|avg|median|st_?d_?(ev|err)|variance|dispersion"
    r"|detection_p\w*|entrez\w*|(gene|eff)?length|gc_(content|percent)|peptides|psms?|sequences"
    r"|conf_(lo|hi)|description|coverage|mol_weight|kda|threshold|(min|max)_count|\w+_flag)(_|$)"
)
_SUMMARY = re.compile(
    r"(total|sum)(_(counts?|reads))?|([tfz]_|wald_)?stat(istic)?|(z_?)?score|logcpm|rank|ratio|std?"
    r"|sd|cv|var|m(in|ax)(imum)?|intensity|n_(detected|samples|exons)|(gene_)?size|exons|tss"
)
# These could be samples, as B and SD_1 often are, but not straight after a statistic.
_AFTER_STATISTIC = re.compile(r"[tbfzpq]|lr|se|fc|m(in|ax)|(\w+_)?(sd|sem|cv|fc)(_\D\w*)?")
_PROTEIN_COLUMN = re.compile(r"(majority_|pg_)?protein(_?(ids?|groups?|names?))?|master_protein\w*")
# What a mass spectrometer's file is called, with Spectronaut's number and folders before it.
_RUN_FILE = re.compile(r"(?i)(?:\[\d+\] ?)?(?:.*[/\\])?(.+?)(\.(raw|d|mzml|wiff|dia|htrms))+")


class Measure(NamedTuple):
    """A kind of value, such as TPM. The pattern `words` stands before or after a sample's name."""

    words: str
    unit: str | None


# In order of preference: MaxQuant, FragPipe, Spectronaut and Proteome Discoverer.
_OF_PROTEINS = tuple(
    Measure(words, "intensity")
    for words in (
        *("LFQ intensity", "MaxLFQ intensity", "Reporter intensity corrected", "PG Quantity"),
        *("Abundances Normalized", "Abundance", "Intensity", "iBAQ"),
    )
)
_OF_GENES = (
    Measure("AVG Signal", "intensity"),
    *(Measure(f"{word} counts?", "rsem") for word in ("normali[sz]ed", "norm")),
    *(Measure(words, "counts") for words in ("(raw |read )?counts?", "NumReads")),
    *(Measure(words, "tpm") for words in ("TPM", "abundance")),
    Measure("[FR]PKM", "fpkm"),
    Measure("CPM", "tpm"),
    Measure("normali[sz]ed", "rsem"),
    Measure("length", None),
)


class MeasureColumns(NamedTuple):
    """The columns of one measure. `samples` maps each column's position to its sample."""

    measure: str
    unit: str | None
    samples: dict[int, str]


def are_annotation(names: list[str], may_be_genes: bool) -> list[bool]:
    """Which columns are annotation or statistics of a row, and not a sample or a gene.

    With `may_be_genes`, a name such as Max is taken for the gene.
    """
    flags: list[bool] = []
    is_after_statistic = False
    for name in names:
        word = key(name)
        is_summary = _SUMMARY.fullmatch(word) and not (may_be_genes and are_genes([name])[0])
        continues_statistics = is_after_statistic and _AFTER_STATISTIC.fullmatch(word)
        is_statistic = bool(_STATISTIC.search(word) or is_summary or continues_statistics)
        flags.append(is_statistic or word in ANNOTATION_KEYS)
        is_after_statistic = is_statistic and word not in ANNOTATION_KEYS
    return flags


def has_proteins(names: list[str]) -> bool:
    """Whether these are the columns of a mass spectrometer's table of proteins."""
    keys = list(map(key, names[:100]))
    has_lfq = any(re.search(r"lfq_intensity|reporter_intensity|ibaq|psms", name) for name in keys)
    is_grouped = any(_PROTEIN_COLUMN.fullmatch(name) and name != "protein" for name in keys)
    return has_lfq or is_grouped


def run_name(name: str) -> str:
    """A sample's name from that of its run, such as D:\\raw\\S01.raw."""
    return match[1] if (match := _RUN_FILE.fullmatch(name)) else name


def measure_columns(table: str, names: list[str], request: Request) -> MeasureColumns | None:
    """If each sample has columns for several measures, those of the measure to read, else None."""
    is_proteins = has_proteins(names)
    offered = _measures(names, _OF_PROTEINS if is_proteins else _OF_GENES)
    if not is_proteins:
        # S1 beside S1_FPKM is another measure of the same sample.
        named = {sample for columns in offered for sample in columns.samples.values()}
        if len(bare := {i: name for i, name in enumerate(names) if name in named}) > 1:
            offered.append(MeasureColumns("no measure's name", request.unit, bare))
        if len(offered) < 2 and not any(key(c.measure) == "avg_signal" for c in offered):
            offered = [c for c in offered if key(c.measure) == key(request.value_column or "")]
    if not offered:
        return None
    if request.value_column:
        candidates = [each for each in offered if key(each.measure) == key(request.value_column)]
    elif is_proteins or len(offered) == 1:
        candidates = offered
    else:
        candidates = [each for each in offered if request.unit and each.unit == request.unit]
    if not candidates:
        raise ComiError(
            f"{table} has columns of {listed(each.measure for each in offered)}. Keep one measure, "
            "or pick one by its --unit or with --value-column."
        )
    return candidates[0]


def _measures(names: list[str], measures: tuple[Measure, ...]) -> list[MeasureColumns]:
    """Group the columns by measure. A column belongs to the first measure that fits its name."""
    by_measure = defaultdict[Measure, dict[int, str]](dict)
    spelled = {}
    patterns = [measure.words.replace(" ", r"[\W_]*") for measure in measures]
    any_measure = re.compile("(?i)" + "|".join(patterns))
    for position, name in enumerate(names):
        if not any_measure.search(name):
            continue
        for measure, words in zip(measures, patterns, strict=True):
            either = rf"(?i)(?P<a>{words})[\W_]+(?P<after>.+)|(?P<before>.+?)[\W_]+(?P<b>{words})"
            if match := re.fullmatch(either, name):
                sample = match["after"] or match["before"]
                if not re.search(r"(?i)(^| )(unique|total|razor|peptides|min|max|avg)$", sample):
                    by_measure[measure][position] = sample
                    spelled[measure] = match["a"] or match["b"]
                break
    # A lone column is a measure only beside another of the same sample.
    counts = Counter(sample for columns in by_measure.values() for sample in columns.values())
    return [
        MeasureColumns(spelled[measure], measure.unit, columns)
        for measure in measures
        if len(columns := by_measure[measure]) > 1 or any(counts[s] > 1 for s in columns.values())
    ]
