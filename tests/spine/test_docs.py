import re
from pathlib import Path

from docs import parameters

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_parameters_page_follows_the_models():
    assert parameters.PAGE.read_text(encoding="utf-8") == parameters.page(), "run `python -m docs.parameters`"


def test_every_link_leads_to_a_file():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
