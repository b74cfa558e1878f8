"""Numbers and users' names as they read in a figure or on a page."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
TESTS = {"limma": "limma", "voom": "voom", "negative_binomial": "negative binomial"}
CORRELATIONS = {"pearson": "Pearson's r", "spearman": "Spearman's \N{GREEK SMALL LETTER RHO}"}
_UNITS = {
    "counts": "normalised count",
    "rsem": "normalised count",
    "fpkm": "FPKM",
    "tpm": "TPM",
    "fpkm-uq": "FPKM-UQ",
    "log2": "log₂",
}
_HEADERS = {
    "log2_fc": "Log₂ fold change",
    "comi": "CoMI",
    "s_mi": "Mutual information",
    "s_dist": "Symbol distance",
    "use_log": "Scale",
    "n": "Samples",
    "r": "Correlation",
    "i2": "I² (%)",
    "nes": "Enrichment score",
    "es": "Raw enrichment score",
    "se": "Standard error",
    "q1": "Lower quartile",
    "q3": "Upper quartile",
    "chi2": "Chi-square",
    "f": "F",
    "sha256": "SHA-256",
    "p_all_samples": "p with all samples",
    "p_adjusted": "p, corrected",
}
# Patterns in a column's name, with what a header has in their place.
_HEADER_WORDS: tuple[tuple[str, Any], ...] = (
    (r"(hr )?(lower|upper)$", r"\2 95% limit"),
    (r"p value", "p"),
    (r"q value", "corrected p (q)"),
    (r"\bph\b", "proportional hazards"),
    (r"^n ", "number of "),
    (r"^sd ", "per SD, "),
    (r"\b(auc|gsea|pca|roc)\b", lambda match: match[1].upper()),
    (r"\bcomi\b", "CoMI"),
)


def probability(p: float) -> str:
    """A p or q to two digits, or to as many as keep it on the right side of 0.05 and 0.01."""
    if p < 1e-300:
        return "< 10⁻³⁰⁰"
    if p < 0.001:
        digits, power = f"{p:.1e}".split("e")
        return f"{digits} × 10{str(int(power)).translate(_SUPERSCRIPTS)}"
    texts = (f"{p:#.{digits}g}" for digits in range(2, 18))
    return next(
        text
        for text in texts
        if all((float(text) < alpha) == (p < alpha) for alpha in (0.01, 0.05))
    )


def stated(name: str, p: float) -> str:
    """A named probability, such as 'q = 0.012'."""
    text = probability(p)
    return f"{name} {text}" if text.startswith("<") else f"{name} = {text}"


def decimal(value: float) -> str:
    """A number to two decimals, or to two digits if it is huge or those would show it as zero."""
    if abs(value) >= 1e6 or 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:,.2f}"


def counted(number: int, noun: str) -> str:
    """A count with its noun, such as '1 gene' or '1,200 genes'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A text with its control characters spelt out, since SVG cannot hold them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def short(text: str, most: int = 24) -> str:
    """A name of `most` characters, cut at its end: a cut in the middle could make another name."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def header(name: str) -> str:
    """The name of a column, parameter or analysis in words, such as 'Corrected p (q)'."""
    if name in _HEADERS:
        return _HEADERS[name]
    words = name.replace("_", " ")
    for pattern, replacement in _HEADER_WORDS:
        words = re.sub(pattern, replacement, words)
    return words if words == "p" else capital(words)


def uncapitalised(text: str) -> str:
    """A text with a small first letter, unless it starts with an abbreviation."""
    return text if text[:2].isupper() else text[:1].lower() + text[1:]


def estimate(value: float, lower: float | None, upper: float | None) -> str:
    """A number with its confidence interval, if it has one, such as '1.52 (1.10 to 2.09)'."""
    ends = "" if lower is None or upper is None else f" ({decimal(lower)} to {decimal(upper)})"
    return decimal(value) + ends


def level_name(variable: str, level: str) -> str:
    """A category's level with the category's name, such as 'Stage III', unless it has that name."""
    name = variable.rpartition(":")[2].replace("_", " ")
    return level if name.lower() in level.lower() else f"{capital(name)} {level}"


def cause_name(variable: str) -> str:
    """A column, or an alteration such as 'mutation:IDH1', as it reads in a sentence."""
    assay, colon, gene = variable.partition(":")
    if colon and assay in ("mutation", "copy_number"):
        return f"{gene}'s {assay.replace('_', ' ')}"
    return variable.replace("_", " ")


def unit_name(unit: str) -> str:
    """The name of an assay's unit after the import's normalisation, such as 'TPM'."""
    return _UNITS.get(unit, unit)


def is_logged(assay: dict[str, Any]) -> bool:
    """Whether the values of a row of `assays` are analysed as logarithms."""
    return assay["pseudocount"] is not None


def expression_label(assay: dict[str, Any], scale: str, what: str = "") -> str:
    """An axis label for the values of a row of `assays`, on one of use_log's scales."""
    assay_name = short(assay["assay"].replace("_", " "))
    if not is_logged(assay):
        return f"{what}, {assay_name}" if what else capital(assay_name)
    what = what or capital(assay_name)
    if assay["unit"] == "log2":
        return f"{what}, log₁₀" if scale == "log10" else f"{what}, log₂ as imported"
    name = unit_name(assay["unit"])
    forms = {"none": name, "log2": f"log₂({name})", "log10": f"log₁₀({name})"}
    per = "" if assay["pseudocount"] == 1 else f" / {assay['pseudocount']:.3g}"
    return f"{what}, {forms.get(scale, f'log₂({name}{per} + 1)')}"


def change_label(assay: dict[str, Any], target: str, control: str) -> str:
    """An axis label for `log2_fc`, which is a difference in an assay that is not logged."""
    if is_logged(assay):
        return f"log₂ fold change, {target} over {control}"
    return f"Difference, {target} less {control}"


def scale_name(scale: str) -> str:
    """A value of `use_log` in words, such as 'log scale'."""
    return {"none": "linear scale", "log2p1": "log scale"}.get(scale, f"{scale} scale")


def adjusted(covariates: str | None, otherwise: str = "unadjusted") -> str:
    return f"adjusted for {covariates}" if covariates else otherwise


def model_words(covariates: Sequence[str], strata: Sequence[str]) -> str:
    """A Cox model in words, such as 'adjusted for age, stratified by site'."""
    phrases = []
    if covariates:
        phrases.append(f"adjusted for {', '.join(covariates)}")
    if strata:
        phrases.append(f"stratified by {', '.join(strata)}")
    return ", ".join(phrases) or "unadjusted"


def averaged(subjects: str | None) -> str:
    """The end of a note, from a result's `averaged_by`."""
    return f", averaged by {subjects}" if subjects else ""


def left_out(row: dict[str, Any]) -> str:
    """A note on the patients and events that a survival model dropped; '' if it dropped none."""
    if not row["n_dropped"]:
        return ""
    patients = counted(row["n_dropped"], "patient")
    events = counted(row["events_dropped"], "event")
    return f"{patients} with {events} left out for lack of a value"


def confounded(columns: str | None) -> str:
    """A note that names the first three of a result's `confounded_by`; '' if there are none."""
    if not columns:
        return ""
    names = columns.split(", ")
    note = f"May be confounded by {', '.join(names[:3])}"
    if len(names) > 3:
        note += f" and {len(names) - 3} more"
    return note


def variable_label(assay: dict[str, Any], name: str, is_gene: bool) -> str:
    """An axis label for a column, or for what is analysed of a feature of this assay."""
    if not is_gene:
        return capital(short(name, 40))
    return expression_label(assay, "log2p1", short(name.removeprefix(f"{assay['assay']}:"), 32))


def series(names: Iterable[str], most: int = 5) -> str:
    """Names as a sentence lists them, each once: 'A, B and C', or the first `most` 'and 7 more'."""
    unique = list(dict.fromkeys(names))
    if len(unique) > most + 1:
        return f"{', '.join(unique[:most])} and {len(unique) - most:,} more"
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def endpoint_name(endpoint: str) -> str:
    return {
        "OS": "Overall survival",
        "DSS": "Disease-specific survival",
        "DFS": "Disease-free survival",
        "PFS": "Progression-free survival",
        "DFI": "Disease-free interval",
        "RFS": "Relapse-free survival",
        "EFS": "Event-free survival",
        "PFI": "Progression-free interval",
    }.get(endpoint.upper(), endpoint.upper())
