"""Runs the commands of the manual, a page at a time and in order.

Those that build, install, or need Ray or vLLM are run by .ci/run, tests/package and tests/python.
"""

import re

import manual
import pytest
from manual import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    *ROOT.glob("traces/*.md"),
    *ROOT.glob("tests/*/*.md"),
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_its_commands_work(page, tmp_path, monkeypatch):
    manual.copy_checkout(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("docs/example")
    names = {"__name__": "__main__"}

    for language, code in manual.blocks(page):
        if language == "sh":
            manual.run(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
    for command in manual.prompted(page):
        if re.match(r"kvsim (?!.*(--ray|--with-vllm))", command, re.DOTALL):
            manual.run(command)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_its_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


@pytest.mark.parametrize(("page", "count"), [("docs/own-policy.md", 6), ("docs/library.md", 1)])
def test_a_guide_quotes_the_example_as_it_is(page, count):
    files = [path.read_text() for path in ROOT.glob("docs/example/*.*")]
    quoted = ("cpp", "python", "toml")

    quotes = [code for language, code in manual.blocks(page) if language in quoted]

    assert len(quotes) == count
    assert [quote for quote in quotes if not any(quote in text for text in files)] == []
