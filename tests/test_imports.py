"""The layers in pyproject.toml order the packages. This orders the modules within them too."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("earbench", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # A circle raises `CycleError`, which names its modules.
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("earbench.targets.target") < order.index("earbench.targets.remote")
