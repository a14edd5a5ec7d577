"""Make a page's TeX fit to be shown on another page, which lacks its macros."""

import re
from typing import Any

COMMAND = re.compile(r"\\([A-Za-z]+|.)", re.DOTALL)
TAG = re.compile(r"\\tag\{([^{}]*)\}")


def expand(tex: str, macros: dict[str, list[Any]]) -> str:
    """The TeX with each macro, given as name -> [body, arguments], written out."""
    done = ""
    while command := COMMAND.search(tex):
        done, tex = done + tex[: command.start()], tex[command.end() :]
        if command[1] not in macros:
            done += command[0]
            continue
        body, count = macros[command[1]]
        # A symbol may be an argument itself, as in \frac L\Lt. Braces would change the spacing
        # of an operator, and the place of a script.
        if not count and "operatorname" not in body and not re.match(r"\s*[_^']", tex):
            body = f"{{{body}}}"
        arguments = []
        for _ in range(count):
            argument, tex = _argument(tex.lstrip())
            arguments.append(argument)
        pieces = re.split(r"#(\d)", body)
        pieces[1::2] = [f" {arguments[int(number) - 1]} " for number in pieces[1::2]]
        # Spaces keep a name from running into the letters beside it.
        tex = f" {''.join(pieces)} {tex}"
    return done + tex


def _argument(tex: str) -> tuple[str, str]:
    """A group in braces or else one token, and the rest."""
    depth = 0
    for token in re.finditer(rf"{COMMAND.pattern}|.", tex, re.DOTALL):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            first = tex[: token.end()]
            return first[1:-1] if first.startswith("{") else first, tex[token.end() :]
    return tex, ""
