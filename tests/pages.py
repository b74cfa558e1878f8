"""Reading a page as its markup, and in a browser."""

import base64
import gzip
import json
import math
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from xml.etree import ElementTree

import polars.selectors as cs
import pytest

from comi_sql.figures.words import decimal, probability

SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 800}}


@dataclass
class Node:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def all(self, tag, kind=None):
        found = []
        for child in self.children:
            if isinstance(child, Node):
                is_wanted = child.tag == tag and kind in (None, child.attributes.get("class"))
                found += [child] * is_wanted + child.all(tag, kind)
        return found


class Page(HTMLParser):
    def __init__(self, text, path=None):
        super().__init__()
        self.path, self.root = path, Node("", {})
        self.open = [self.root]
        self.feed(text)

    @classmethod
    def of(cls, path):
        return cls(path.read_text(encoding="utf-8"), path)

    def handle_starttag(self, tag, attrs):
        node = Node(tag, dict(attrs))
        self.open[-1].children.append(node)
        self.open += [node] * (tag not in ("meta", "link", "img", "input"))

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)

    def card(self, cohort):
        """Each of its findings as a badge and a text, and its caveats."""
        (card,) = self._titled(self.root.all("details", "card"), "h2", cohort)
        return findings(card), " ".join(own.text for own in card.all("p", "caveats"))

    def panel(self, cohort, title):
        (chapter,) = self._titled(self.root.all("details", "chapter"), "h2", cohort)
        return next(iter(self._titled(chapter.all("details", "panel"), "h3", title)), None)

    @staticmethod
    def _titled(nodes, tag, title):
        return [own for own in nodes if own.all(tag)[0].children[0].strip() == title]


def findings(node):
    lines = (line for own in node.all("ul", "findings") for line in own.all("li"))
    return [tuple(span.text for span in line.all("span")) for line in lines]


def columns(table):
    return json.loads(gzip.decompress(base64.b64decode(table.attributes["data-rows"])))


def check_tables(root, con):
    """Every table has the rows of the SQL that it shows. Returns how many there are."""
    tables = root.all("div", "table")
    for table in tables:
        shown, expected = columns(table), con.sql(table.all("pre")[0].text).pl()
        assert list(shown) == expected.columns
        for name, values in shown.items():
            if expected[name].dtype.is_float():
                ours = [math.nan if x is None else float(x) for x in values]
                assert ours == pytest.approx(expected[name].to_numpy(), rel=1e-3, nan_ok=True), name
            else:
                assert values == expected[name].to_list(), name
    return len(tables)


def figure_texts(figure):
    svg = base64.b64decode(figure.all("img")[0].attributes["src"].split(",")[1])
    return [item.text for item in ElementTree.fromstring(svg).findall(".//{*}text")]


def table_of(scope, title):
    return scope.locator(".table").filter(has_text=title).first


def first_cells(table):
    return table.locator("tbody td:first-child").all_text_contents()


def tab_to(tab, locator):
    """By the keyboard alone."""
    for _ in range(300):
        if locator.evaluate("(own) => own === document.activeElement"):
            return
        tab.keyboard.press("Tab")
    raise AssertionError(f"The keyboard never reaches {locator}.")


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def check_figures(root, con):
    """Every p and every estimate with an interval that a figure prints is in the rows of the SQL
    that it shows. Returns how many numbers that is."""
    count = 0
    for figure in root.all("figure"):
        table = con.sql(figure.all("pre")[0].text).pl()
        assert len(table)
        text = " ".join(" ".join(filter(None, figure_texts(figure))).split())
        floats = table.select(cs.float()).to_numpy().ravel()
        numbers = {decimal(x) for x in floats if math.isfinite(x)}
        p_columns = table.select(cs.matches("p_value|p_adjusted")).to_numpy().ravel()
        p_values = {probability(p) for p in p_columns if p == p}
        for p in re.findall(r"\bp = ([\d.]*\d(?: × 10[⁻⁰¹²³⁴-⁹]+)?)", text):
            assert p in p_values, (figure.attributes["data-name"], p)
            count += 1
        for estimate in re.findall(r"(-?[\d.]+) \((?:95% CI )?(-?[\d.]+) to (-?[\d.]+)\)", text):
            assert set(estimate) <= numbers, (figure.attributes["data-name"], estimate)
            count += 3
    return count
