import base64
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from regmodel import HolisticRegressor
from regmodel.datasets import load_example


class Page(HTMLParser):
    """A page as a browser would read it: its tags, each section's text and table rows, and its images."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.images = source, [], []
        self._words, self._rows, self._section, self._in_cell = {}, {}, "", False
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "section":
            self._section = attributes["id"]
        elif tag == "img":
            self.images.append(base64.b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,")).decode())
        elif tag == "tr":
            self._rows.setdefault(self._section, []).append([])
        elif tag in ("td", "th"):
            self._rows[self._section][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self._words.setdefault(self._section, []).append(data)
        if self._in_cell:
            self._rows[self._section][-1][-1] += data

    def text(self, section):
        return " ".join("".join(self._words[section]).split())

    def table(self, section):
        return {row[0]: row[1:] for row in self._rows[section]}


@pytest.fixture(scope="session")
def parse():
    return Page


@pytest.fixture(scope="session")
def quick_fit():
    def fit(X, y, weights=None, **options):
        return HolisticRegressor(**{"prove": "none", "backend": "highs"} | options).fit(X, y, weights)

    return fit


@pytest.fixture(scope="session")
def diabetes(quick_fit):
    return quick_fit(*load_example("diabetes"))


@pytest.fixture
def table():
    """y depends on a, b and the factor g, but not on c or d."""
    generator = np.random.default_rng(1)
    X = pd.DataFrame(generator.normal(size=(200, 4)) * [1, 100, 1, 1] + 5, columns=list("abcd"))
    X["g"] = generator.choice(["u", "v", "w"], 200, p=[0.5, 0.25, 0.25])
    y = 2 * X["a"] - X["b"] / 100 + 2 * (X["g"] == "v") + generator.normal(size=200)
    return X, y.rename("y")
