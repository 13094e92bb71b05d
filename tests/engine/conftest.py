import sys

import pytest

from tests.engine.toy import WORK, forget_code


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    """A package of steps whose source a test may edit, and a file for them to read."""
    package = tmp_path / "toy"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "work.py").write_text(WORK)
    (package / "scale.py").write_text("def scale(x):\n    return 2 * x\n")
    (package / "figures.py").write_text("from toy.work import total\n")
    (tmp_path / "days.txt").write_text("a,1 b,2")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    forget_code()
    return package
