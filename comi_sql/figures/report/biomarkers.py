"""The genes that stand out in any analysis, with all of their results side by side."""

from .parts import Section
from .results import Results
from .verdicts import FDR

_TOP = 20


def describe(results: Results) -> Section:
    table = results.table(
        "Candidates",
        "biomarkers",
        "gene, comi_rank, direction, bimodal_on, mode_q_value, hazard_ratio, cox_q_value, caveats",
        f"coalesce(comi_rank <= {_TOP}, false)::INTEGER + coalesce(mode_q_value < {FDR}, false)"
        f"::INTEGER\n    + coalesce(cox_q_value < {FDR}, false)::INTEGER DESC,"
        "\n    comi_rank, least(mode_q_value, cox_q_value), gene",
        where=f"(comi_rank <= {_TOP} OR mode_q_value < {FDR} OR cox_q_value < {FDR})",
        note=f"Genes in CoMI's top {_TOP}, or with a q under {FDR} for their modes or their Cox "
        "model. Those that meet more of the three come first. Where both scales confirm a gene, "
        "mode_q_value is the log scale's.",
    )
    return Section("Side by side", tables=[table] if table.rows else [])
