"""Which part of the package may import which. Imports inside functions count too."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import iclnb

ROOT = Path(iclnb.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports(path):
    """The package's modules that a file imports when it runs."""
    found, tree = set(), ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [part for part in tree.body if not ast.unparse(part).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in FILES else node.module for name in names}
    return found & FILES.keys()


GRAPH = {name: imports(path) for name, path in FILES.items()}


def part(name):
    """The subpackage of a module, or "shared" for what both routes may use."""
    if name in ("iclnb.storage.archive", "iclnb.storage.files", "iclnb.storage"):
        return "shared"
    second = (name + ".").split(".")[1]
    own = ("theory", "simulation", "storage", "sweeps", "plotting", "book")
    return second if second in own else "shared"


def reached_from(names):
    reached, waiting = set(), list(names)
    while waiting:
        new = GRAPH[waiting.pop()] - reached
        reached |= new
        waiting += new
    return reached


def test_there_are_no_import_cycles():
    assert "iclnb.data.tasks" in GRAPH["iclnb.data.problem"]
    graphlib.TopologicalSorter(GRAPH).prepare()  # a CycleError names the files


@pytest.mark.parametrize(
    ("importer", "allowed"),
    [
        ("shared", set()),
        ("theory", set()),
        ("simulation", {"storage"}),
        ("storage", {"simulation"}),
        ("sweeps", {"theory", "simulation", "storage"}),
        ("plotting", {"theory", "simulation", "storage", "sweeps"}),
    ],
)
def test_the_routes_never_meet_and_nothing_imports_the_books_helpers(importer, allowed):
    own = [name for name in FILES if part(name) == importer and name != "iclnb"]
    assert own
    allowed = allowed | {importer, "shared"}
    assert [name for name in reached_from(own) if part(name) not in allowed] == []


def test_the_package_itself_does_not_import_the_books_helpers():
    assert "book" not in map(part, reached_from(["iclnb"]))


def test_data_flows_one_way_through_the_simulation():
    sampling = [name for name in FILES if name.startswith("iclnb.simulation.sampling")]
    trainers = tuple(f"iclnb.simulation.{name}" for name in ("attention", "networks", "baselines"))
    assert sampling and not [name for name in reached_from(sampling) if name.startswith(trainers)]


def test_describing_a_problem_and_predicting_load_no_heavy_library():
    program = """
import sys, iclnb
iclnb.ModuleLearner(print)
problem = iclnb.Problem(d=4, n_tasks=3, n_prompts=20, context=5)
for method in ("asymptotic", "finite"):
    iclnb.predict(problem, [iclnb.KernelLearner(), iclnb.FeatureLearner()], method)
print({"torch", "pandas", "sympy", "matplotlib", "iclnb.simulation"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
