"""What the source imports. pyproject.toml holds the layers, which import-linter checks."""

import graphlib
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

CONFIG = tomllib.loads((ROOT / "pyproject.toml").read_text())
# Needed, though the source has no line that imports them.
INDIRECT = {
    *("arviz", "arviz-stats", "matplotlib"),  # They read and plot what `Run.draws` returns.
    *("h5netcdf", "h5py", "python-calamine"),  # Engines of xarray and pandas.
    *("hydra-joblib-launcher", "hydra-submitit-launcher"),
    "jaxlib",  # It loads the cached executables.
}


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("harness", include_external_packages=True, cache_dir=None)


def declared():
    project = CONFIG["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    requirements = [Requirement(line) for group in groups for line in group]
    return {canonicalize_name(item.name): item.specifier for item in requirements}


def test_the_dependencies_are_what_the_source_imports(graph):
    modules = {name.partition(".")[0] for name in graph.modules}
    owners = packages_distributions()
    imported = {
        canonicalize_name(owners.get(module, [module])[0])
        for module in modules - sys.stdlib_module_names - {"harness"}
    }
    assert imported | INDIRECT == declared().keys()


def test_every_dependency_has_a_lower_bound_and_a_tested_version_within_its_bounds():
    pins = dict(line.split("==") for line in CONFIG["tool"]["uv"]["constraint-dependencies"])
    for name, bounds in declared().items():
        assert {bound.operator for bound in bounds} & {">=", "=="}, name
        assert pins[name] in bounds, name


def test_no_module_imports_itself_through_others(graph):
    """import-linter compares siblings, so it misses a cycle through their own `__init__.py`."""
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("harness.errors") < order.index("harness.api")
