"""What the build takes for a mention of an equation, and how it carries maths between pages."""

import pytest
from cross_links import cited
from tex import expand


@pytest.mark.parametrize(
    ("text", "linked"),
    [
        ("By (45), and (1)–(13).", ["(45)", "(1)", "(13)"]),
        ("are independent (307, 308), of order (323–326)", ["307", "308", "323", "326"]),
        ("(see (7)) and erratum X12, but not MAX1", ["(7)", "X12"]),
        ("(P17), (X3), (K1, K2) and (45, K5)", ["(P17)", "K1", "K2", "45", "K5", "X3"]),
        ("claim A7, f(K5), (AB1), (N0)", []),
        ("O(1), f(2), Theorem 1(2), g(x)(3)", []),
        ("in (2024), (0), (007), (442), (3.2), (1,024), (5%), (ii)", []),
        ("shape (3, 4), (d, L) = (8, 14), at (2, 5), (16, 16), (9, 4), (1, 2) = x", []),
    ],
)
def test_only_equation_numbers_and_errata_are_linked(text, linked):
    assert [text[start:end] for start, end, _ in cited(text)] == linked


def test_macros_are_written_out():
    macros = {"E": [r"\mathbb{E}", 0], "norm": [r"\lVert #1\rVert", 1], "risk": [r"\E#1#2", 2]}
    written = expand(r"\Eta \\E \norm{\norm x_{\}}}^2 \risk\mu{ab}", macros)
    assert written.split() == (
        r"\Eta \\E \lVert \lVert x \rVert _{\}} \rVert ^2 {\mathbb{E}} \mu ab".split()
    )


def test_a_macro_stays_one_argument():
    macros = {"Lt": [r"\widetilde{L}", 0], "Tr": [r"\operatorname{Tr}", 0]}
    written = expand(r"\frac L\Lt \Tr \Lt^2", macros)
    assert written.split() == r"\frac L {\widetilde{L}} \operatorname{Tr} \widetilde{L} ^2".split()
