"""Search and the claim index lead to what a reader is looking for, and show it."""

import re

import evidence
import pytest
from browser_checks import DESKTOP, PHONE, broken_links, open_page
from pages import ROOT
from playwright.sync_api import expect

pytestmark = pytest.mark.browser
HTML = ROOT / "_build" / "html"

FIRST_HITS = {
    "(417)": r"e_proof/channel.html#eq-417$",
    "eq. 45": r"a_kernel/spectrum.html#eq-45$",
    "(P17)": r"primer/\w+.html#eq-P17$",
    "k5": r"#eq-K5$",
    "X9": r"errata.html#x9-",
    "erratum x1": r"errata.html#x1-",
    "A7": r"claims.html#claim-A7$",
    "Lemma 1(ii)": r"#statement-lemma-1-ii-",
    "Lemma 2": r"e_proof/concentration.html#statement-lemma-2",
    "assumption 1": r"#eq-135$",
    "Assumption 4": r"d_statement.html#statement-assumption-4",
    "Theorem 1": r"context_length.html#theorem-1$",
    "Fig. 2": r"main_results.html#caption-figure-2",
    "predict": r"api.html#iclnb.predict$",
    "iclnb.simulate()": r"api.html#iclnb.simulate$",
    "from_hermite": r"api.html#iclnb.Teacher.from_hermite$",
    "n_tasks": r"api.html#iclnb.Problem$",
    "Marchenko-Pastur": r"glossary.html#term-marchenko",
    "memorisation error": r"glossary.html#term-memorization",
    "replica symmetry": r"glossary.html#term-replica-symm",
    "phase diagrams": r"(results/phase_diagrams.html|glossary.html#term-phase)",
    "notaton": r"reference/notation.html#notation$",
}


@pytest.fixture(scope="module")
def search(browser):
    problems = []
    with open_page(browser, HTML / "search.html", problems) as page:

        def results(query):
            page.fill(".bd-search-container input", query)
            expect(page.locator("#search-results")).to_have_attribute("data-query", query)
            return page.locator("#search-results li")

        yield results
    assert problems == []


@pytest.mark.parametrize("query", FIRST_HITS)
def test_first_hit(search, query):
    results = search(query)
    address = re.sub(r"\?find=[^#]*", "", results.locator("a").first.get_attribute("href"))
    assert re.search(FIRST_HITS[query], address)
    assert broken_links(results.page) == []


def test_snippets_mark_the_words_and_typeset_their_maths(search):
    results = search("interpolation peaks")
    assert "peak" in " ".join(results.locator("p mark").all_inner_texts())
    page = search("noise").page
    page.locator("#search-results mjx-container").first.wait_for()
    assert page.evaluate("checks.tex()") == []


def test_no_hit_gives_a_solution_away(search):
    cells = [cell.source for cell in evidence.all_cells()]
    solutions = [text.partition(":class: solution")[2].partition(":::")[0] for text in cells]
    texts = search("").page.evaluate("ENTRIES.map((entry) => entry.text).join(' ')")
    phrases = re.findall(r"\b(?:[a-z]+ ){10}", " ".join(" ".join(solutions).split()))
    assert phrases and [phrase for phrase in phrases if phrase in texts] == []


def test_a_query_is_text_and_survives_a_reload(search):
    results = search("<qqqq>zzzz")
    results.page.reload()
    expect(results.page.locator("#search-status")).to_have_text("Nothing matches “<qqqq>zzzz”.")


def test_every_preview_shows_its_formula(search):
    shown = search("").page.evaluate("""() => Object.keys(PREVIEWS).flatMap((name) => {
      const link = document.createElement("a");
      Object.assign(link, { href: "#", className: `cites cites-${name}` });
      document.querySelector("h1").append(link);
      link.focus({ focusVisible: true });
      const formula = document.querySelector("#preview:not([hidden]) .preview-maths mjx-math");
      const isSound = formula?.offsetWidth > 10 && !checks.tex().length;
      link.remove();
      return isSound ? name : [];
    })""")
    labels = [re.findall(r"\\tag\{([A-Z]\d+)", cell.source) for cell in evidence.all_cells()]
    assert set(shown) >= {*map(str, evidence.EQUATIONS), *sum(labels, [])}


@pytest.mark.parametrize(
    ("query", "size", "says"),
    [
        ("test_context", PHONE, r"^test_context"),
        ("Lemma 6", DESKTOP, r"^\s*Lemma 6"),
        ("Figure 3", DESKTOP, r"^\s*Figure 3\."),
    ],
)
def test_a_hit_lands_on_the_thing_and_back_on_the_hit(browser, in_sight, query, size, says):
    with browser.new_page(viewport=size, offline=True) as page:
        page.goto(f"{(HTML / 'search.html').as_uri()}?q={query}")
        hit = page.locator("#search-results a").first
        hit.press("Enter")
        page.locator("article[data-measured]").wait_for()
        marked = page.locator(".landed")
        expect(marked).to_have_text(re.compile(says))
        expect(marked).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
        in_sight(marked)
        if query == "Figure 3":
            in_sight(page.locator(".cell_output:has(.landed) img"))
        page.go_back()
        expect(hit).to_be_focused()


def test_the_index_leads_to_an_equation_and_back(browser, in_sight):
    with browser.new_page(viewport=DESKTOP, offline=True) as page:
        page.goto((HTML / "book/reference/claims.html").as_uri())
        link = page.locator("#equation-398 td:nth-child(3) a")
        link.press("Enter")
        page.locator("article[data-measured] #eq-398.landed").wait_for()
        in_sight(page.locator("#eq-398 mjx-labels mjx-mtext"))
        page.go_back()
        expect(link).to_be_focused()
        in_sight(link)


def test_only_a_claim_that_holds_has_a_tick():
    pages = "".join(path.read_text("utf-8") for path in (HTML / "book").rglob("*.html"))
    badges = re.findall(r'title="Claim (\w+) in the index">([^<]*)', pages)
    assert {name for name, _ in badges} == set(evidence.claims())
    for name, text in badges:
        verdict = evidence.claims()[name]["verdict"]
        assert ("✓" in text) == (verdict == "holds")
        assert verdict.startswith("holds") or verdict in text
