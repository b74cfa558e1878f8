"""Simulated RNA-seq cohorts with planted truth. A planted gene's name says what it is."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

PLANTED = {"UP": 60, "DOWN": 60, "BIMODAL": 20, "SWITCH": 2, "RISK": 20, "MALE": 5, "FEMALE": 1}
MEANINGS = {
    "UP": "raised in tumors",
    "DOWN": "lowered in tumors",
    "BIMODAL": "bimodal in tumors, and BIMODAL01 by its amplification",
    "SWITCH": "bimodal, and the high mode dies sooner and has SWITCH1 mutated",
    "RISK": "higher in patients who die sooner",
    "MALE": "on in men only",
    "FEMALE": "on in women only",
    "GENE": "noise",
}
_ALTERED = 300


@dataclass(frozen=True)
class SimulatedCohort:
    expression: pl.DataFrame
    samples: pl.DataFrame
    clinical: pl.DataFrame
    mutations: pl.DataFrame
    copy_number: pl.DataFrame


def gene_names(genes: int) -> list[str]:
    """The names of the simulated genes: the planted ones, such as UP01, and then the noise."""
    counts = PLANTED | {"GENE": genes - sum(PLANTED.values())}
    return [
        f"{kind}{number:0{len(str(count))}}"
        for kind, count in counts.items()
        for number in range(1, count + 1)
    ]


def write_gene_sets(folder: Path, genes: int = 20_000) -> tuple[Path, Path]:
    """Write a GMT file of gene sets, some rich in planted genes, and a table of their hierarchy."""
    rng = np.random.default_rng(0)
    names = gene_names(genes)

    def draw(kind: str, count: int) -> list[str]:
        return list(rng.choice([name for name in names if name.startswith(kind)], count, False))

    sets = {
        "cancer-related": draw("UP", 40) + draw("RISK", 10) + draw("GENE", genes // 20),
        "tissue-specific": draw("DOWN", 45) + draw("GENE", genes // 40),
    }
    systems = ["pathway\tsubsystem\tsystem"]
    for system, kind in (("Growth", "UP"), ("Tissue function", "DOWN"), ("Housekeeping", "GENE")):
        for number in range(6):
            name = f"{system} pathway {number + 1}"
            sets[name] = draw(kind, 8) + draw("GENE", 40)
            systems.append(f"{name}\t{system} {'AB'[number % 2]}\t{system}")
    sets_path = folder / "simulated.gmt"
    lines = ("\t".join([name, "", *members]) + "\n" for name, members in sets.items())
    sets_path.write_text("".join(lines))
    systems_path = folder / "systems.tsv"
    systems_path.write_text("\n".join(systems))
    return sets_path, systems_path


def simulate_cohort(tumors: int, normals: int, seed: int, genes: int = 20_000) -> SimulatedCohort:
    """Simulate negative binomial counts at uneven depths, with clinical data and alterations.

    The genes and their effects are the same for every `seed`, which draws only the patients.
    """
    biology = np.random.default_rng(0)
    rng = np.random.default_rng(seed)
    names = gene_names(genes)
    kinds = np.array([name.rstrip("0123456789") for name in names])

    # The normals are matched to the first patients. Except for sex, effects are in tumors only.
    patient = np.r_[np.arange(tumors), np.arange(normals)]
    is_tumor = np.arange(len(patient)) < tumors
    is_male = rng.random(tumors) < 0.55
    has_switch = rng.random(tumors) < 0.35
    risk = rng.normal(size=tumors)
    age = rng.normal(62, 10, tumors).round()

    def effect(kind: str, low: float, high: float) -> NDArray[np.float64]:
        return biology.uniform(low, high, (PLANTED[kind], 1))

    is_noise = kinds == "GENE"
    level = np.where(is_noise, biology.normal(6.5, 3.5, genes), biology.uniform(7, 10, genes))
    log2_mean = np.repeat(level.clip(max=16)[:, None], len(patient), axis=1)
    log2_mean[kinds == "UP"] += effect("UP", 1.5, 4) * is_tumor
    log2_mean[kinds == "DOWN"] -= effect("DOWN", 1.5, 4) * is_tumor
    is_high = rng.random((PLANTED["BIMODAL"], len(patient))) < effect("BIMODAL", 0.3, 0.7)
    log2_mean[kinds == "BIMODAL"] += effect("BIMODAL", 3.5, 5) * (is_high - 0.5) * is_tumor
    log2_mean[kinds == "SWITCH"] += effect("SWITCH", 4, 5) * (has_switch[patient] - 0.5) * is_tumor
    log2_mean[kinds == "RISK"] += effect("RISK", 0.7, 1) * risk[patient] * is_tumor
    log2_mean[kinds == "MALE"] -= 10 * ~is_male[patient]
    log2_mean[kinds == "FEMALE"] -= 10 * is_male[patient]

    shape = 1 / biology.lognormal(np.log(0.12), 0.4, (genes, 1))
    depth = rng.lognormal(0, 0.3, len(patient))
    counts = rng.poisson(rng.gamma(shape, 2**log2_mean * depth / shape))

    hazard = np.exp(1.1 * has_switch + 0.8 * risk + 0.03 * (age - 62)) / 60
    death = rng.exponential(1 / hazard)
    last_seen = rng.uniform(12, 120, tumors)

    patients = np.array([f"S{seed}-P{number:05}" for number in range(1, tumors + 1)])
    samples = [f"{p}-{'T' if t else 'N'}" for p, t in zip(patients[patient], is_tumor, strict=True)]
    chromosomes = biology.integers(1, 23, genes).astype(str)
    chromosomes[kinds == "MALE"] = "Y"
    chromosomes[kinds == "FEMALE"] = "X"
    labels = pl.DataFrame({"gene": names, "chromosome": chromosomes})
    return SimulatedCohort(
        expression=labels.hstack(pl.DataFrame(counts, schema=samples, orient="row")),
        samples=pl.DataFrame(
            {
                "sample": samples,
                "patient": patients[patient],
                "state": np.where(is_tumor, "tumor", "normal"),
                "library_size": (depth * 20e6).astype(int),
            }
        ),
        clinical=pl.DataFrame(
            {
                "patient": patients,
                "age": age,
                "sex": np.where(is_male, "Male", "Female"),
                "stage": rng.choice(["I", "II", "III", "IV"], tumors),
                "OS_MONTHS": np.minimum(death, last_seen).round(1),
                "OS_STATUS": (death <= last_seen).astype(int),
            }
        ),
        mutations=_mutations(rng, samples[:tumors], names, has_switch),
        copy_number=_copy_number(rng, samples[:tumors], names, is_high[0, :tumors]),
    )


def _mutations(
    rng: np.random.Generator, tumors: list[str], names: list[str], has_switch: NDArray[np.bool_]
) -> pl.DataFrame:
    """Simulate a MAF: SWITCH1 in most tumors of its high mode, and passengers in noise genes."""
    classes = ["Missense_Mutation"] * 5 + ["Silent"] * 2 + ["Nonsense_Mutation", "Frame_Shift_Del"]
    passenger_samples = np.repeat(tumors, 1 + rng.poisson(rng.lognormal(2, 0.5, len(tumors))))
    mutants = np.array(tumors)[has_switch & (rng.random(len(tumors)) < 0.9)]
    return pl.DataFrame(
        {
            "Hugo_Symbol": [
                *rng.choice(names[-_ALTERED:], len(passenger_samples)),
                *["SWITCH1"] * len(mutants),
            ],
            "Tumor_Sample_Barcode": [*passenger_samples, *mutants],
            "Variant_Classification": [
                *rng.choice(classes, len(passenger_samples)),
                *["Missense_Mutation"] * len(mutants),
            ],
        }
    )


def _copy_number(
    rng: np.random.Generator, tumors: list[str], names: list[str], is_amplified: NDArray[np.bool_]
) -> pl.DataFrame:
    """Simulate GISTIC calls for the planted genes and some others. Only BIMODAL01's matter."""
    genes = names[: sum(PLANTED.values()) + _ALTERED]
    steps = rng.choice(np.arange(-2, 3), (len(genes), len(tumors)), p=[0.01, 0.14, 0.7, 0.14, 0.01])
    steps[genes.index("BIMODAL01"), is_amplified] = 2
    return pl.DataFrame({"gene": genes}).hstack(pl.DataFrame(steps, schema=tumors, orient="row"))
