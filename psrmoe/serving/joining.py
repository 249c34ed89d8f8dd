"""Join a module and the psrmoe modules that it imports into one file that stands alone."""

import ast
import importlib
import inspect
from types import ModuleType


def _parts(module: ModuleType, found: dict[str, str]) -> dict[str, str]:
    """Each module's source without its psrmoe imports, after the modules that it needs."""
    source = inspect.getsource(module)
    lines = source.splitlines(keepends=True)
    for node in reversed(ast.parse(source).body):
        if isinstance(node, ast.ImportFrom) and (name := node.module or "").startswith("psrmoe."):
            del lines[node.lineno - 1 : node.end_lineno]
            if name not in found:
                _parts(importlib.import_module(name), found)
    found[module.__name__] = "".join(lines)
    return found


def joined_source(module: ModuleType) -> str:
    """It opens with `module`'s docstring. No two of the modules may define the same name."""
    *needed, own = _parts(module, {}).values()
    docstring, _, body = own.partition('\n"""\n')
    return "\n\n".join([f'{docstring}\n"""\n', *needed, body])
