"""The manual's links resolve, and it covers each page and each setting."""

import re
from pathlib import Path

import pytest

from mcpfw.config.settings import Settings

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path if path else page), anchor


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_links_each_page():
    assert {target for target, _ in links(README) if target.suffix == ".md"} == set(PAGES)


def test_the_configuration_tables_list_exactly_the_settings():
    first_cells = re.findall(r"^\| (`[^|]+)\|", prose(ROOT / "docs/configuration.md"), re.M)
    listed = re.findall(r"`(\w+)`", "".join(first_cells))
    notes = ["MCPFW_STAGED_KEY_ID", "MCPFW_STAGED_TOKEN_KEY_ID"]  # in `.env`, but read only by `mcpfw keys rotate`
    assert sorted(listed) == sorted([*map(str.upper, Settings.model_fields), *notes])
