"""Okabe and Ito's colours, which colour-blind readers can tell apart, and what each stands for."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.colors import LinearSegmentedColormap

BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#F0E442"
BLACK = "#000000"

# Greys, from dark to light.
INK = "#444444"
GREY = "#999999"
LIGHT = "#CCCCCC"
FAINT = "#F0F0F0"

# Blue is normal, low or lowered in every figure; vermilion is tumor, high or raised.
LOW = BLUE
HIGH = VERMILION
Z_SCORES = LinearSegmentedColormap.from_list("z", [LOW, "white", HIGH]).with_extremes(bad=GREY)
STRENGTH = LinearSegmentedColormap.from_list("q", [YELLOW, HIGH]).with_extremes(under="white")
RISING = LinearSegmentedColormap.from_list("rising", ["#DDDDDD", BLACK])
STAGES = LinearSegmentedColormap.from_list("stages", [YELLOW, GREEN, BLUE, BLACK])

CATEGORIES = (GREEN, ORANGE, PURPLE, SKY, BLACK, BLUE, VERMILION, YELLOW)
# For dots and lines, where yellow is faint.
POINTS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
# For clinical levels: in another order, so that they are not taken for the clusters above them.
LEVELS = (YELLOW, BLUE, VERMILION, BLACK, SKY, PURPLE, GREEN)


class MethodStyle(NamedTuple):
    """How a method of ranking genes is named and drawn in every figure."""

    label: str
    colour: str
    marker: str


METHODS = {
    "comi": MethodStyle("CoMI", VERMILION, "o"),
    "t_test": MethodStyle("Moderated t", BLUE, "s"),
    "fold_change": MethodStyle("Fold change", BLACK, "^"),
    "sam": MethodStyle("SAM", ORANGE, "D"),
    "copa": MethodStyle("COPA", GREEN, "v"),
    "student_t": MethodStyle("Student's t", SKY, "P"),
    "welch_t": MethodStyle("Welch's t", PURPLE, "X"),
    "s_mi": MethodStyle("Mutual information", GREY, "<"),
    "s_dist": MethodStyle("Symbol distance", YELLOW, ">"),
}


def category(number: int) -> str:
    """The colour of a cluster or another numbered group, from 1."""
    return CATEGORIES[(number - 1) % len(CATEGORIES)]


def groups(names: Sequence[str]) -> list[str]:
    """A colour for each group. Tumors and normals keep theirs, whichever is the control."""
    if len(names) != 2:
        return [category(number) for number in range(1, len(names) + 1)]
    is_reversed = names[0].lower() == "tumor" or names[1].lower() == "normal"
    return [HIGH, LOW] if is_reversed else [LOW, HIGH]


def dashes(number: int) -> str:
    """A line style that sets a numbered group apart once the colours have run out."""
    return ("-", "--", ":", "-.")[(number - 1) // len(CATEGORIES) % 4]


def mode(number: int, n_modes: int) -> str:
    """The colour of a gene's mode, from 1: LOW for the lowest, and HIGH for the highest."""
    if number == 1:
        return LOW
    return HIGH if number == n_modes else category(number - 1)
