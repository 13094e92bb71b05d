"""The docs' examples really run.

A page's `sh` and `python` blocks run in order, in a folder of small simulated files. A block that cannot has
`<!-- not run: REASON -->` on the line above it; its commands must still parse and its imports resolve. A Python block
whose first line is `# NAME.py` is also saved as that file.
"""

import ast
import asyncio
import re
import shlex
import shutil
import tomllib
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest
from markdown_it import MarkdownIt

import tapelab
from docs import parameters
from tapelab.cli.main import app, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = re.compile(r"<!-- not run: \S.* -->")
FINISHED = {
    "runs/taq": "run bellwether --trades taq/*TRADE* --quotes taq/*BBO* --master taq/*MASTER*",
    "runs/es": "run extrema --ticks es/ --instrument ES",
    "runs/eth": "run chain --transactions eth/ --prices ethusdt.csv --social trends.csv",
}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


class Block(NamedTuple):
    language: str
    text: str
    runs: bool
    line: int

    def commands(self):
        lines = self.text.replace("\\\n", " ").splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]


def blocks_of(page):
    text = page.read_text("utf-8")
    above = ["", *text.splitlines()]
    fences = [(token, token.map[0]) for token in MarkdownIt().parse(text) if token.type == "fence"]
    return [Block(one.info, one.content, not NOT_RUN.search(above[line]), line + 1) for one, line in fences]


def write_taq(made, folder):
    tapelab.simulate("bellwether", made, symbols=1, days=6, windows=14)
    files = sorted(made.rglob("*.gz"))
    last_day = max(file.name[-11:] for file in files)
    for file in files:
        for name in ("taq", "taq-new") if "MASTER" in file.name else ["taq-new" if last_day in file.name else "taq"]:
            (folder / name).mkdir(exist_ok=True)
            shutil.copy(file, folder / name)


def write_futures(made, folder):
    tapelab.simulate("extrema", made, contracts=2, days=5, ticks_per_day=6000)
    max(made.glob("*.csv")).rename(folder / "es-today.csv")
    shutil.copytree(made, folder / "es", ignore=shutil.ignore_patterns(".*"))
    ticks = pl.read_csv(folder / "es-today.csv")
    local_time = pl.col("ts_event").str.strip_suffix("Z")
    ticks.select(time=local_time, price=pl.col("price") * 4, size="size").write_csv(folder / "fdax.csv")


def write_chain(made, folder):
    tapelab.simulate("chain", made, days=150, transactions_per_day=60)
    for name, known_as in {"transactions": "eth", "prices.csv": "ethusdt.csv", "social.csv": "trends.csv"}.items():
        (made / name).rename(folder / known_as)
    prices = pl.read_csv(folder / "ethusdt.csv", try_parse_dates=True)
    prices.select("date", PriceUSD="close", CapRealUSD="open", TxCnt="volume").write_csv(folder / "coin-metrics.csv")
    prices.write_excel(folder / "prices.xlsx")
    prices.select("date", "close").rename({"date": "Tag", "close": "Letzter Kurs"}).write_csv(folder / "kurse.csv")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for write in (write_taq, write_futures, write_chain):
        write(tmp_path_factory.mktemp("simulated"), folder)
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    """All pages share a store, so that each study is trained once."""
    monkeypatch.setenv("TAPELAB_HOME", f"{files}-store")
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))


async def as_in_a_notebook(code, names):
    """Its cells run inside an event loop, and in no file."""
    exec(code, names)


@every_page
@pytest.mark.usefixtures("folder")
def test_the_examples_run(page):
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        where = f"{page.name}:{block.line}"
        assert block.language in {"sh", "python", "toml", "text", "mermaid"}, f"{where}: name the block's language"
        if block.language == "toml":
            assert tomllib.loads(block.text), where
        elif block.language in {"sh", "python"} and block.runs:
            finish_runs_used_by(block)
            if block.language == "python":
                if named := re.match(r"# (\w+\.py)\n", block.text):
                    Path(named[1]).write_text(block.text)
                asyncio.run(as_in_a_notebook(compile(block.text, where, "exec"), names))
            for program, *words in block.commands() if block.language == "sh" else []:
                assert program == "tapelab", f"{where}: only tapelab's commands can run; else say why not"
                assert main(words) == 0, f"{where}: tapelab {shlex.join(words)}"


def finish_runs_used_by(block):
    for out, command in FINISHED.items():
        used = re.search(rf"{out}\b(?!-)", block.text)
        if used and not block.text[: used.start()].endswith(("--out ", 'out="')) and not Path(out).exists():
            assert main([*command.split(), "--out", out]) == 0


def test_the_examples_that_cannot_run_name_real_commands_options_and_modules():
    checked = []
    for block in (block for page in PAGES for block in blocks_of(page) if not block.runs):
        if block.language == "python":
            imports = [node for node in ast.parse(block.text).body if isinstance(node, ast.Import | ast.ImportFrom)]
            checked += [exec(ast.unparse(node), {}) for node in imports]
        for words in block.commands() if block.language == "sh" else []:
            program, *options = [word for word in words if not re.match(r"[A-Z_]+=", word)] or [""]
            if Path(program).name == "tapelab":
                checked.append(app.parse_args(options, exit_on_error=False))
    assert checked


def test_the_parameters_page_follows_the_models():
    assert parameters.PAGE.read_text(encoding="utf-8") == parameters.page(), "run `python -m docs.parameters`"


def test_every_link_leads_to_a_file_and_a_heading():
    def leads(page, link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor and target.exists() else []
        anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
        return anchor in anchors if anchor else target.exists()

    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))]
    assert links
    assert [(page.name, link) for page, link in links if not leads(page, link)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
