"""Okabe and Ito's colours, which colour-blind readers can tell apart, and who has which."""

from collections.abc import Sequence

from matplotlib.colors import LinearSegmentedColormap

BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#000000"
INK, GREY, LIGHT, FAINT = "#444444", "#999999", "#CCCCCC", "#F0F0F0"

# Blue is normal, low or lowered in every figure; vermilion is tumor, high or raised.
LOW, HIGH = BLUE, VERMILION
Z_SCORES = LinearSegmentedColormap.from_list("z", [LOW, "white", HIGH]).with_extremes(bad=GREY)
STRENGTH = LinearSegmentedColormap.from_list("q", [YELLOW, HIGH]).with_extremes(under="white")
RISING = LinearSegmentedColormap.from_list("rising", ["#DDDDDD", BLACK])
STAGES = LinearSegmentedColormap.from_list("stages", [YELLOW, GREEN, BLUE, BLACK])

CATEGORIES = (GREEN, ORANGE, PURPLE, SKY, BLACK, BLUE, VERMILION, YELLOW)
# For dots and lines, where yellow is faint.
POINTS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
# For clinical levels: in another order, so that they are not taken for the clusters above them.
LEVELS = (YELLOW, BLUE, VERMILION, BLACK, SKY, PURPLE, GREEN)

# A name, a colour and a marker.
METHODS = {
    "comi": ("CoMI", VERMILION, "o"),
    "t_test": ("Moderated t", BLUE, "s"),
    "fold_change": ("Fold change", BLACK, "^"),
    "sam": ("SAM", ORANGE, "D"),
    "copa": ("COPA", GREEN, "v"),
    "student_t": ("Student's t", SKY, "P"),
    "welch_t": ("Welch's t", PURPLE, "X"),
    "s_mi": ("Mutual information", GREY, "<"),
    "s_dist": ("Symbol distance", YELLOW, ">"),
}
USUAL_METHODS = tuple(METHODS)[:5]


def category(number: int) -> str:
    """The colour of a cluster or another numbered group, from 1."""
    return CATEGORIES[(number - 1) % len(CATEGORIES)]


def groups(names: Sequence[str]) -> list[str]:
    """Of two groups, tumors and normals keep their colours when they are turned around."""
    if len(names) != 2:
        return [category(number) for number in range(1, len(names) + 1)]
    is_turned = names[0].lower() == "tumor" or names[1].lower() == "normal"
    return [HIGH, LOW] if is_turned else [LOW, HIGH]


def dashes(number: int) -> str:
    """A line style that sets a group apart once the colours have run out."""
    return ("-", "--", ":", "-.")[(number - 1) // len(CATEGORIES) % 4]


def mode(number: int, modes: int) -> str:
    """The lowest mode is LOW and the highest HIGH, however many lie between."""
    return LOW if number == 1 else HIGH if number == modes else category(number - 1)
