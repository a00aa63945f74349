"""Fail if any modules import each other in a circle, counting imports for types and lazy ones."""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp

graph = grimp.build_graph("mixtura", cache_dir=None)
imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
try:
    TopologicalSorter(imports).prepare()
except CycleError as error:
    sys.exit("These imports form a cycle:\n  " + "\n  imports ".join(reversed(error.args[1])))
print(f"No cycle among {len(imports)} modules.")
