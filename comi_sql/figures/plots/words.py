"""Numbers and users' names as they read in a figure or the report."""

from collections.abc import Iterable, Sequence
from typing import Any

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
TESTS = {"limma": "limma", "voom": "voom", "negative_binomial": "negative binomial"}
CORRELATIONS = {"pearson": "Pearson's r", "spearman": "Spearman's \N{GREEK SMALL LETTER RHO}"}
_UNITS = {"counts": "normalised count", "rsem": "normalised count", "fpkm": "FPKM"}
_UNITS |= {"tpm": "TPM", "fpkm-uq": "FPKM-UQ", "log2": "log₂"}


def probability(p: float) -> str:
    """Two digits, or as many as keep it on its own side of 0.05 and 0.01."""
    if p < 1e-300:
        return "< 10⁻³⁰⁰"
    if p < 0.001:
        digits, power = f"{p:.1e}".split("e")
        return f"{digits} × 10{str(int(power)).translate(_RAISED)}"
    texts = (f"{p:#.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if all((float(text) < a) == (p < a) for a in (0.01, 0.05)))


def stated(name: str, p: float) -> str:
    text = probability(p)
    return f"{name} {text}" if text.startswith("<") else f"{name} = {text}"


def decimal(value: float) -> str:
    """Two decimals, or two digits of a number that these would show as zero."""
    if abs(value) >= 1e6 or 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:,.2f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """With control characters, which SVG cannot hold, spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def short(text: str, most: int = 24) -> str:
    """Cut at the end. A cut in the middle could join the rest into another name."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapitalised(text: str) -> str:
    """An abbreviation stays as it is."""
    return text if text[:2].isupper() else text[:1].lower() + text[1:]


def estimate(value: float, lower: float | None, upper: float | None) -> str:
    """With its interval, if it has one."""
    ends = "" if lower is None or upper is None else f" ({decimal(lower)} to {decimal(upper)})"
    return decimal(value) + ends


def level_name(variable: str, level: str) -> str:
    """Such as Stage III, in the data's own spelling."""
    name = variable.rpartition(":")[2].replace("_", " ")
    return level if name.lower() in level.lower() else f"{capital(name)} {level}"


def cause_name(variable: str) -> str:
    """A column, or an alteration such as 'mutation:IDH1', as it reads in a sentence."""
    assay, colon, gene = variable.partition(":")
    if colon and assay in ("mutation", "copy_number"):
        return f"{gene}'s {assay.replace('_', ' ')}"
    return variable.replace("_", " ")


def unit_name(unit: str) -> str:
    """What the study's values are, after the import's scaling."""
    return _UNITS.get(unit, unit)


def is_amount(assay: dict[str, Any]) -> bool:
    """Whether the values of a row of `assays` are analysed as logarithms."""
    return assay["pseudocount"] is not None


def expression_label(assay: dict[str, Any], scale: str, what: str = "") -> str:
    """An axis label for the values of a row of `assays`, on one of use_log's scales."""
    own = short(assay["assay"].replace("_", " "))
    if not is_amount(assay):
        return f"{what}, {own}" if what else capital(own)
    what = what or capital(own)
    if assay["unit"] == "log2":
        return f"{what}, log₁₀" if scale == "log10" else f"{what}, log₂ as imported"
    name = unit_name(assay["unit"])
    forms = {"none": name, "log2": f"log₂({name})", "log10": f"log₁₀({name})"}
    per = "" if assay["pseudocount"] == 1 else f" / {assay['pseudocount']:.3g}"
    return f"{what}, {forms.get(scale, f'log₂({name}{per} + 1)')}"


def change_label(assay: dict[str, Any], target: str, control: str) -> str:
    if is_amount(assay):
        return f"log₂ fold change, {target} over {control}"
    return f"Difference, {target} less {control}"


def scale_name(scale: str) -> str:
    return {"none": "linear scale", "log2p1": "log scale"}.get(scale, f"{scale} scale")


def adjusted(covariates: str | None, otherwise: str = "unadjusted") -> str:
    return f"adjusted for {covariates}" if covariates else otherwise


def model_words(covariates: Sequence[str], strata: Sequence[str]) -> str:
    parts = (("adjusted for", covariates), ("stratified by", strata))
    words = [f"{verb} {', '.join(names)}" for verb, names in parts if names]
    return ", ".join(words) or "unadjusted"


def averaged(subjects: str | None) -> str:
    """The end of a note, from a result's `averaged_by`."""
    return f", averaged by {subjects}" if subjects else ""


def left_out(row: dict[str, Any]) -> str:
    """Of a survival model's `n_dropped` and `events_dropped`."""
    if not row["n_dropped"]:
        return ""
    patients, events = counted(row["n_dropped"], "patient"), counted(row["events_dropped"], "event")
    return f"{patients} with {events} left out for lack of a value"


def confounded(columns: str | None) -> str:
    """The first few of a result's `confounded_by`."""
    names = columns.split(", ") if columns else []
    more = f" and {len(names) - 3} more" * (len(names) > 3)
    return f"May be confounded by {', '.join(names[:3])}{more}" if names else ""


def variable_label(assay: dict[str, Any], name: str, is_gene: bool) -> str:
    """An axis label for a column, or for what is analysed of a feature of this assay."""
    if not is_gene:
        return capital(short(name, 40))
    return expression_label(assay, "log2p1", short(name.removeprefix(f"{assay['assay']}:"), 32))


def series(names: Iterable[str], most: int = 5) -> str:
    """Names in a sentence, each once."""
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
