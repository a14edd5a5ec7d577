"""Find the names that make a cell's output depend on the order in which cells were run.

The rule: a name that a cell takes from outside itself is assigned in one cell only. So is any
global that a function reads, since a function may be called later. A generator is never shared.
"""

import ast
import symtable
from collections import defaultdict
from collections.abc import Iterator, Sequence

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
GENERATORS = ("default_rng", "Generator", "manual_seed")


def _globals_read(table: symtable.SymbolTable) -> set[str]:
    own = {
        s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()
    }
    return own.union(*map(_globals_read, table.get_children()))


def _events(node: ast.AST) -> Iterator[tuple[str, str]]:
    """("read" | "write" | "later", name), in the order of execution."""
    if isinstance(node, ast.Name):
        yield "read" if isinstance(node.ctx, ast.Load) else "write", node.id
    elif isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.Lambda, *COMPREHENSIONS)):
        if isinstance(
            node, COMPREHENSIONS
        ):  # since Python 3.12, only this kind has a table
            parts = (
                [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            )
            node = ast.GeneratorExp(ast.Tuple(parts), node.generators)
        table = symtable.symtable(ast.unparse(node), "cell", "exec")
        at_once = {s.get_name() for s in table.get_symbols() if s.is_referenced()}
        inside = set().union(*map(_globals_read, table.get_children()))
        yield from (("read", name) for name in at_once)
        if hasattr(node, "name"):
            yield from (("later", name) for name in inside)
            yield "write", node.name
        else:
            yield from (("read", name) for name in inside)
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from (("import", alias.asname or alias.name) for alias in node.names)
    elif isinstance(node, ast.ExceptHandler) and node.name:
        yield "write", node.name
        for child in node.body:
            yield from _events(child)
    else:
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            yield "read", node.target.id
        children = list(ast.iter_child_nodes(node))
        first = [getattr(node, field, None) for field in ("value", "iter")]
        for child in sorted(children, key=lambda child: child not in first):
            yield from _events(child)


def _generators(tree: ast.Module) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            if ast.unparse(node.value.func).endswith(GENERATORS):
                yield ast.unparse(node.targets[0])


def hazards(cells: Sequence[str]) -> list[str]:
    """A sentence for each name that breaks the rule, given the sources of a page's code cells."""
    writers, readers, generators = defaultdict(list), defaultdict(list), set()
    imported = set()
    for number, source in enumerate(cells, 1):
        tree, written, taken = ast.parse(source), set(), set()
        generators.update(_generators(tree))
        for event, name in _events(tree):
            if event == "write" or (event == "import" and name not in imported):
                written.add(name)
            elif event == "later" or (event == "read" and name not in written):
                taken.add(name)
            if event == "import":
                imported.add(name)
        for name in written:
            writers[name].append(number)
        for name in taken:
            readers[name].append(number)
    return [
        f"`{name}` is read in code cells {readers[name]} but assigned in {writers[name]}"
        if len(writers[name]) > 1
        else f"the generator `{name}` is shared with code cells {readers[name]}"
        for name in sorted(readers)
        if len(writers[name]) > 1 or name in generators
    ]
