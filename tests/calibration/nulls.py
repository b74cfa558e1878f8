"""Studies in which there is nothing to find, and one in which there is.

Each function makes a study of some `Tumors`, whose cohort is C, and gives a `Draw` for each of the
eight endpoints that a clinical table can hold. `first` is the number of its first draw, so that
further studies go on through the sizes and names that are tried.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

import comi_sql

ENDPOINTS = ("OS", "DSS", "PFI", "PFS", "DFI", "DFS", "RFS", "EFS")
GROUP_SIZES = (3, 5, 10, 20, "half")
PLANTED = 40
_BATCH_NAMES = ("batch", "plate", "prep", "seq_run", "x1")
_SUBJECT_NAMES = ("mouse", "cell_line", "pdx_model", "x2")


class Draw(NamedTuple):
    """`variables` has the groups `arm` (a and b) and `subtype`, and the numbers `weight` and `age`.
    `genes` are those that an analysis of one gene tries. `adjusting` is SQL for further arguments."""

    variables: list[dict]
    endpoint: str
    genes: list[str]
    adjusting: str = ""


def shuffled(tumors, folder, rng, first, sizes=GROUP_SIZES):
    """Groups and follow-up that are dealt at random. A second cohort, T, has the same genes, and its
    follow-up goes with their main axis, as grade does in many cohorts."""
    count = tumors.logs.shape[1]
    with_normals = np.hstack([tumors.logs, tumors.normal_logs[:, :10]])
    _import(tumors, folder, rng, with_normals, normals=with_normals.shape[1] - count)
    _import_copy_number(tumors, folder, rng, np.zeros((PLANTED, count)))
    _import_test_cohort(tumors, folder, rng, tumors.logs, _main_axis(tumors.logs))
    draws = []
    for number in range(len(ENDPOINTS)):
        size = sizes[(first + number) % len(sizes)]
        is_target = rng.permutation(count) < (count // 2 if size == "half" else size)
        draws.append(_draw(tumors, rng, number, is_target))
    return draws


def unequal_spread(tumors, folder, rng, first):
    """Fifteen tumors against all normals, where every gene has the same mean in both."""
    level = tumors.logs.mean(axis=1, keepdims=True)
    normals = tumors.normal_logs - tumors.normal_logs.mean(axis=1, keepdims=True) + level
    # A mirror image of each sample takes away the skew, so that the medians are equal too.
    logs = np.hstack([tumors.logs, 2 * level - tumors.logs, normals, 2 * level - normals])
    _import(tumors._replace(are_counts=False), folder, rng, logs)
    sizes = tumors.logs.shape[1], normals.shape[1]
    draws = []
    for number in range(len(ENDPOINTS)):
        is_target = np.arange(logs.shape[1]) < 2 * sizes[0]
        few = rng.choice(sizes[0], 15, replace=False)
        images = 2 * sizes[0] + sizes[1] * rng.integers(2, size=sizes[1])
        chosen = np.r_[few + sizes[0] * rng.integers(2, size=15), images + np.arange(sizes[1])]
        draw = _draw(tumors, rng, number, is_target)
        draws.append(draw._replace(variables=[draw.variables[sample] for sample in chosen]))
    return draws


def confounded_batch(tumors, folder, rng, first):
    """A batch that moves the genes goes with the groups, the weight and the follow-up."""
    count = tumors.logs.shape[1]
    is_second = rng.permutation(count) < count // 2
    shifts = rng.normal(0, 0.6, (len(tumors.genes), 1))
    _import(tumors, folder, rng, tumors.logs + shifts * is_second, risk=1.5 * is_second)
    _import_copy_number(tumors, folder, rng, np.tile(is_second * 1.0, (PLANTED, 1)))
    # The second batch's pipeline calls a mutation that is not there.
    is_miscalled = is_second & (rng.random(count) < 0.6)
    _import_mutations(tumors, folder, rng, np.full(count, 12.0), is_miscalled)
    _import_test_cohort(tumors, folder, rng, tumors.logs, 0.0)
    draws = []
    for number in range(len(ENDPOINTS)):
        is_target = rng.random(count) < np.where(is_second, 0.8, 0.2)
        name = _BATCH_NAMES[(first + number) % len(_BATCH_NAMES)]
        batch = {name: np.where(is_second, "B", "A").tolist()}
        draw = _draw(tumors, rng, number, is_target, rng.normal(1.5 * is_second), **batch)
        draws.append(draw._replace(adjusting=", adjust_for := ['age']" * (number % 2)))
    return draws


def repeated_subjects(tumors, folder, rng, first):
    """Each tumor is measured four times. The groups, the weight and the follow-up are the tumor's."""
    count = min(tumors.logs.shape[1], 60)
    subject = np.repeat(np.arange(count), 4)
    logs = tumors.logs[:, rng.permutation(tumors.logs.shape[1])[subject]]
    logs = logs + rng.normal(0, 0.2, logs.shape)
    _import(tumors, folder, rng, logs, subject=subject)
    _import_copy_number(tumors, folder, rng, np.zeros((PLANTED, count)), subject)
    _import_mutations(tumors, folder, rng, np.full(count, 30.0), subject=subject)
    _import_test_cohort(tumors, folder, rng, tumors.logs, 0.0)
    draws = []
    for number in range(len(ENDPOINTS)):
        name = _SUBJECT_NAMES[(first + number) % len(_SUBJECT_NAMES)]
        is_target, weight = rng.permutation(count) < count // 2, rng.normal(size=count)
        subjects = {name: [f"m{k}" for k in subject]}
        draw = _draw(tumors, rng, number, is_target[subject], weight[subject], subject, **subjects)
        draws.append(draw)
    return draws


def mutation_burden(tumors, folder, rng, first):
    """Every mutation is a passenger. The groups, the weight and the follow-up go with the burden."""
    count = tumors.logs.shape[1]
    log_burden = rng.normal(0, 1.2, count)
    _import(tumors, folder, rng, tumors.logs, risk=0.7 * log_burden)
    _import_mutations(tumors, folder, rng, 12 * np.exp(log_burden))
    return [
        _draw(tumors, rng, number, rng.normal(log_burden) > 0, rng.normal(log_burden))
        for number in range(len(ENDPOINTS))
    ]


def one_mode(tumors, folder, rng, first):
    """Independent genes with one mode each: Gaussian, skewed, heavy-tailed, or counts with many
    zeros. Each draw has a random two thirds of the samples."""
    genes, count = len(tumors.genes), tumors.logs.shape[1]
    size, shape = (genes, count), 1 / rng.lognormal(-1, 0.7, (genes, 1))
    kinds = [
        9 + 0.7 * rng.normal(size=size),
        9 + 0.7 * rng.gumbel(size=size),
        7 + rng.exponential(0.8, size),
        9 + 0.5 * rng.standard_t(3, size).clip(-12, 12),
        np.log2(rng.gamma(shape, 2 ** rng.uniform(1, 10, (genes, 1)) / shape, size) + 1e-9),
    ]
    logs = np.choose(np.arange(genes)[:, np.newaxis] % len(kinds), kinds)
    for cohort in ("C", "T"):
        shuffled_logs = rng.permuted(logs, axis=1)
        _import(tumors._replace(are_counts=True), folder, rng, shuffled_logs, cohort, is_read=True)
    return [
        _draw(tumors, rng, number, rng.random(count) < 2 / 3) for number in range(len(ENDPOINTS))
    ]


def planted(tumors, folder, rng, first):
    """The first `PLANTED` genes are raised in arm a, far enough to be bimodal. Arm a is heavier and
    dies sooner, and has those genes amplified and the first of them mutated. So it is in cohort T,
    whose samples are others. One tumor has its genes scrambled."""
    count = tumors.logs.shape[1]

    def raised(is_target):
        logs = tumors.logs.copy()
        logs[:PLANTED] = 9 + rng.normal(0, 0.6, (PLANTED, count)) + 4 * is_target
        return logs

    is_target, is_tested_target = rng.random((2, count)) < 0.4
    logs = np.hstack([raised(is_target), tumors.normal_logs[:, :10]])
    logs[:PLANTED, count:] = rng.normal(8, 0.3, logs[:PLANTED, count:].shape)
    logs[PLANTED:, 0] = rng.permutation(logs[PLANTED:, 0])
    _import(tumors, folder, rng, logs, normals=logs.shape[1] - count, risk=1.8 * is_target)
    _import_copy_number(tumors, folder, rng, np.tile(is_target * 1.0, (PLANTED, 1)))
    _import_mutations(tumors, folder, rng, np.full(count, 12.0), is_target)
    _import_test_cohort(tumors, folder, rng, raised(is_tested_target), 1.8 * is_tested_target)
    draw = _draw(tumors, rng, 0, is_target, rng.normal(3 * is_target))
    return [draw._replace(genes=tumors.genes[: len(draw.genes)])]


def _draw(tumors, rng, number, is_target, weight=None, subject=None, **more):
    subject = np.arange(len(is_target)) if subject is None else subject
    third = np.where(rng.random(len(is_target))[subject] < 0.5, "b", "c")
    columns = {
        "sample": _samples("C", len(is_target)),
        "arm": np.where(is_target, "a", "b"),
        "subtype": np.where(is_target, "a", third),
        "weight": rng.normal(size=len(is_target)) if weight is None else weight,
        "age": rng.normal(60, 10, len(is_target))[subject],
    }
    well_read = np.flatnonzero(np.median(tumors.logs, axis=1) > 6)
    genes = [tumors.genes[gene] for gene in rng.choice(well_read, 4, replace=False)]
    rows = pl.DataFrame(columns | more).to_dicts()
    # An analysis of both cohorts refuses variables that have no sample of T.
    return Draw([*rows, dict.fromkeys(rows[0]) | {"sample": "T0000"}], ENDPOINTS[number], genes)


def _samples(cohort, count):
    return [f"{cohort}{sample:04}" for sample in range(count)]


def _main_axis(logs):
    centred = logs[:2000] - logs[:2000].mean(axis=1, keepdims=True)
    return np.linalg.svd(centred, full_matrices=False)[2][0] * np.sqrt(logs.shape[1])


def _import(
    tumors, folder, rng, logs, cohort="C", normals=0, risk=0.0, subject=None, is_read=False
):
    """The last `normals` samples are normals. Each endpoint is drawn afresh, by the log hazard ratio
    `risk`. If `is_read`, the counts are drawn about the values, and else they are the values."""
    samples = _samples(cohort, logs.shape[1])
    count = len(samples) - normals
    subject = np.arange(count) if subject is None else subject
    clinical = {"patient": samples[:count]}
    for endpoint in ENDPOINTS:
        death = rng.exponential(1 / tumors.death_rate, count)[subject] / np.exp(risk)
        last_seen = rng.uniform(15, 100, count)[subject]
        clinical[f"{endpoint}_MONTHS"] = np.minimum(death, last_seen)
        clinical[f"{endpoint}_STATUS"] = (death <= last_seen).astype(int)
    values = logs
    if tumors.are_counts:
        values = rng.poisson(2**logs) * 1.0 if is_read else np.round(2**logs)
    labels = {
        "gene": tumors.genes,
        "chromosome": [str(1 + k // PLANTED % 22) for k in range(len(logs))],
    }
    comi_sql.import_cohort(
        folder,
        cohort,
        pl.DataFrame(labels).hstack(pl.DataFrame(values, schema=samples, orient="row")),
        unit="counts" if tumors.are_counts else "log2",
        samples=pl.DataFrame(
            {"sample": samples, "state": ["tumor"] * count + ["normal"] * normals}
        ),
        clinical=pl.DataFrame(clinical),
    )
    if cohort == "C":
        _annotate(tumors, folder)


def _import_test_cohort(tumors, folder, rng, logs, risk):
    _import(tumors, folder, rng, logs, "T", risk=risk)


def _annotate(tumors, folder):
    sets = tumors.gene_sets | {"planted": tumors.genes[:PLANTED]}
    files = folder.parent / "sets.gmt", folder.parent / "systems.tsv"
    files[0].write_text(
        "".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items())
    )
    systems = (f"{name}\tpart {k // 3}\tsystem {k // 9}" for k, name in enumerate(sets))
    files[1].write_text("\n".join(["pathway\tsubsystem\tsystem", *systems]))
    comi_sql.annotate(folder, files[0], hierarchy=[files[1]])


def _import_copy_number(tumors, folder, rng, gains, subject=slice(None)):
    """Beside `copy_number`, each draw has an assay with noise of its own, such as `cn_OS`."""
    generators = {"copy_number": rng}
    generators |= zip((f"cn_{name}" for name in ENDPOINTS), rng.spawn(len(ENDPOINTS)), strict=True)
    for assay, generator in generators.items():
        values = generator.normal(0, 0.3, (10 * PLANTED, gains.shape[1]))
        values[:PLANTED] += 1.5 * gains
        values = values[:, subject]
        table = pl.DataFrame(values, schema=_samples("C", values.shape[1]), orient="row")
        table = table.insert_column(0, pl.Series("gene", tumors.genes[: len(values)]))
        comi_sql.import_cohort(folder, "C", assay=assay, values=table)


def _import_mutations(tumors, folder, rng, burdens, has_driver=(), subject=None):
    """Passengers fall on 300 genes, long ones more often. A driver is in the first gene. All samples
    of a subject have its mutations."""
    lengths = rng.lognormal(0, 0.7, 300)
    owners = np.repeat(np.arange(len(burdens)), 1 + rng.poisson(burdens))
    passengers = rng.choice(tumors.genes[-300:], len(owners), p=lengths / lengths.sum())
    drivers = np.flatnonzero(has_driver)
    genes = [*passengers, *[tumors.genes[0]] * len(drivers)]
    calls = pl.DataFrame({"Hugo_Symbol": genes, "subject": np.r_[owners, drivers]})
    subject = np.arange(len(burdens)) if subject is None else subject
    samples = {"Tumor_Sample_Barcode": _samples("C", len(subject)), "subject": subject}
    table = calls.join(pl.DataFrame(samples), "subject").drop("subject")
    table = table.with_columns(Variant_Classification=pl.lit("Missense_Mutation"))
    comi_sql.import_cohort(folder, "C", mutations=table)
