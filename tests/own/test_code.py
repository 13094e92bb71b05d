"""Finding a user's code, and knowing when it has changed."""

import linecache
import pickle
import subprocess
import sys

import cloudpickle
import polars as pl
import pytest
from pydantic import ValidationError

from tapelab.errors import InputError
from tapelab.own import code as own_code
from tapelab.own.code import Code, Stamp, code_for
from tapelab.own.options import FeaturesOption, with_code_opened

IDEA = """
import functools
import polars as pl
import beside

SPAN = 5
NAMES = {"a", "b", "c"}

@functools.cache
def helper(name):
    return pl.col(name).rolling_mean(SPAN)

class Scale:
    def by(self):
        return 2

def idea(days, power=1):
    return days.select(mean=helper("close") ** power * Scale().by() + beside.offset() + len(NAMES))

def unrelated():
    return 1
"""


def written(folder, text=IDEA, offset=0):
    (folder / "beside.py").write_text(f"def offset():\n    return {offset}\n")
    (folder / "idea.py").write_text(text)
    return f"{folder / 'idea.py'}:idea"


@pytest.fixture(autouse=True)
def _own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("idea", "beside"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("SPAN = 5", "SPAN = 6", True),
        ("rolling_mean", "rolling_max", True),
        ("return 2", "return 3", True),
        ("power=1", "power=2", True),
        ("+ beside", "- beside", True),
        ('"c"}', '"d"}', True),
        ("return 1", "return 7", False),
        ("def idea(days, power=1):", "\n\ndef idea(days,   power=1):  # a comment", False),
    ],
)
def test_the_digest_follows_all_that_the_function_uses_and_nothing_else(tmp_path, old, new, changes):
    before = Code.of(written(tmp_path)).digest
    assert (Code.of(written(tmp_path, IDEA.replace(old, new))).digest != before) == changes


def test_the_digest_follows_a_module_beside_the_file_and_is_the_same_in_another_process(tmp_path):
    before, after = (Code.of(written(tmp_path, offset=offset)).digest for offset in (0, 10))
    script = "import idea; from tapelab.own.code import Code; print(Code.of(idea.idea).digest)"
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == after != before


def test_a_notebooks_function_has_the_digest_of_the_same_in_a_file_and_reaches_a_child_process(tmp_path, monkeypatch):
    cell = "import polars as pl\ndef idea(days):\n    return days.select(twice=pl.col('close') * 2)\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(cell), None, cell.splitlines(True), "<cell 1>"))
    exec(compile(cell, "<cell 1>", "exec"), namespace := {"__name__": "__main__"})
    code = Code.of(namespace["idea"])
    assert code.digest == Code.of(written(tmp_path, cell)).digest
    sent = cloudpickle.dumps(code)
    monkeypatch.setattr(own_code, "_opened", {})
    with pytest.raises(InputError, match="a worker cannot see idea"):
        code.load()
    assert pickle.loads(sent).load()(pl.DataFrame({"close": [2]})).item() == 4


def test_closures_lambdas_on_one_line_and_a_file_edited_after_its_import_are_told_apart(tmp_path):
    def lagged(days):
        return lambda table: table.shift(days)

    frames = [lambda table, rates=pl.DataFrame({"rate": [n]}): rates for n in (1, 2)]  # noqa: B008
    functions = [lagged(1), lagged(2), *frames, lambda table: table + 1, lambda table: table - 1]
    assert len({Code.of(function).digest for function in functions}) == len(functions)
    running = Code.of(written(tmp_path)).load()
    edited = Code.of(written(tmp_path, IDEA.replace("+ beside", "- beside")))
    assert Code.of(running).digest != edited.digest


@pytest.mark.parametrize(
    "holder",
    [
        "class H:\n    @classmethod\n    def w(cls): return 5",
        "class H:\n    @functools.cached_property\n    def w(self): return 5",
        "class H(enum.Enum):\n    W = 5",
        "H = types.MappingProxyType({'w': 5})",
        "H = {'w': 5}.values()",
        "H = {'w': [5], 'db': sqlite3.connect(':memory:')}",
        "H = types.SimpleNamespace(w={'w': 5}, lock=threading.Lock())\nH.me = H",
        "@functools.singledispatch\ndef H(x): ...\n@H.register\ndef _(x: int): return 5\ndel _",
        "def H(): ...\nH.w = 5",
        "class D:\n    def __init__(self, f): self.w = 5; functools.update_wrapper(self, f)\nH = D(len)",
        "H = pl.LazyFrame({'w': [5]})",
        "H = pl.col('close') * 5",
        "H = [np.full(3, 5), collections.defaultdict(list)]",
    ],
)
def test_the_digest_sees_a_constant_wherever_it_is_kept(tmp_path, holder):
    text = "import collections, enum, functools, sqlite3, threading, types, numpy as np, polars as pl\n"
    text += f"{holder}\ndef idea(days):\n    return H"
    first, again, other = (Code.of(written(tmp_path, one)).digest for one in (text, text, text.replace("5", "50")))
    assert first == again != other


@pytest.mark.parametrize("source", ["pl.scan_csv(PATH)", "sqlite3.connect(':memory:')"])
def test_a_source_that_cannot_be_seen_into_is_never_taken_from_the_cache(tmp_path, source):
    text = f"import sqlite3, polars as pl\nH = {source}\ndef idea(days):\n    return H"
    codes = []
    for rates in ("rate\n1", "rate\n1\n2\n3"):
        (tmp_path / "rates.csv").write_text(rates)
        codes.append(Code.of(written(tmp_path, text.replace("PATH", repr(str(tmp_path / "rates.csv"))))))
    assert codes[0] != codes[1]
    assert codes[0].stamp == codes[1].stamp


@pytest.mark.parametrize(
    "text",
    [
        "from beside import offset\ndef idea(): return offset()",
        "def idea():\n    import beside\n    return beside.offset()",
        "import beside\ndef idea(): return getattr(beside, 'off' + 'set')()",
    ],
)
def test_a_file_runs_with_its_own_helpers_as_they_are_now(tmp_path, text):
    (other := tmp_path / "other").mkdir()
    codes = [Code.of(written(folder, text, offset)) for folder, offset in ((tmp_path, 1), (tmp_path, 2), (other, 3))]
    assert [code.load()() for code in codes] == [1, 2, 3]
    assert len({code.digest for code in codes}) == 3


def test_a_data_file_that_the_function_names_is_in_the_cache_key_but_not_on_the_card(tmp_path):
    text, codes = f"def idea(days):\n    return open({str(tmp_path / 'rates.csv')!r})", []
    for rates in ("1", "1\n2"):
        (tmp_path / "rates.csv").write_text(rates)
        codes.append(Code.of(written(tmp_path, text)))
    assert codes[0] != codes[1]
    assert codes[0].stamp == codes[1].stamp


@pytest.mark.parametrize(
    ("text", "message"),
    [("x = 1", "defines no 'idea'"), ("def idea(:", "raised SyntaxError"), ("\n1 / 0", r"\(idea.py, line 2\)")],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        Code.of(written(tmp_path, text))


def test_a_file_named_as_a_library_does_not_hide_it(tmp_path):
    (tmp_path / "signal.py").write_text("def idea(days): ...")
    assert Code.of(f"{tmp_path}/signal.py:idea").name == "idea"
    assert hasattr(sys.modules["signal"], "SIGINT")


def test_a_deployment_takes_an_installed_entry_point_and_runs_no_file(tmp_path):
    named = written(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{IDEA}")
    with pytest.raises(InputError, match="a deployment runs no file's code"):
        with_code_opened(FeaturesOption(features=named), installed_only=True)
    with pytest.raises(ValidationError, match=r"FILE\.py:NAME"):
        FeaturesOption(features="idea:idea")
    with pytest.raises(InputError, match="no installed package"):
        with_code_opened(FeaturesOption(features="mine"), installed_only=True)
    assert not (tmp_path / "ran").exists()

    (package := tmp_path / "desk-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: desk\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[tapelab.ideas]\nmine = idea:idea\n")
    sys.path.append(str(tmp_path))
    params = with_code_opened(FeaturesOption(features="mine"), installed_only=True)
    assert params.model_dump(mode="json") == {"features": f"mine ({params.features.digest})"}
    assert code_for(params.features.stamp, None, "features") == params.features


def test_a_model_refuses_code_that_is_absent_or_has_changed_and_its_card_can_name_no_file(tmp_path):
    stamp = Code.of(named := written(tmp_path)).stamp
    assert code_for(stamp, named, "features").digest == stamp.digest
    with pytest.raises(InputError, match="give it again, with --features"):
        code_for(stamp, None, "features")
    with pytest.raises(InputError, match="no installed package"):
        code_for(Stamp(name=named, digest=stamp.digest, installed=True), None, "features")
    with pytest.raises(InputError, match="has changed"):
        code_for(stamp, written(tmp_path, IDEA.replace("SPAN = 5", "SPAN = 6")), "features")
