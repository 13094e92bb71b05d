from benchmarks import table
from benchmarks.rows import figure, share, speed_up

PAGE = "before\n<!-- measured -->\n<!-- end -->\nafter\n"
ORDER = ["first", "second"]


def test_a_missed_target_is_marked():
    met = [speed_up("w", 1, "p", 5, at_least=5), share("w", 1, "p", 2, "MB", at_most=0.5), figure("w", 9, "s", 10)]
    missed = [speed_up("w", 1, "p", 4.99, 5), share("w", 1.01, "p", 2, "MB", 0.5), figure("w", 10, "s", 10)]
    assert ["missed" in row.target for row in met + missed] == [False] * 3 + [True] * 3


def test_a_run_replaces_only_its_own_rows_on_its_own_machine():
    page = PAGE
    for name, machine, work in [
        ("second", "A", "old"),
        ("second", "B", "b"),
        ("first", "A", "f"),
        ("second", "A", "new"),
    ]:
        page = table.updated(page, name, (machine, f"hardware {work}"), [figure(work, 1, "s")], ORDER)
    assert [line.split(" | ")[2] for line in page.splitlines() if line.startswith("| `")] == ["f", "new", "b"]
    assert [line for line in page.splitlines() if line.startswith("- ")] == ["- A: hardware new.", "- B: hardware b."]
    assert page.startswith("before\n")
    assert page.endswith("<!-- end -->\nafter\n")
