"""Only tested versions are allowed: CI runs on constraints.txt, and `make test-oldest` on the other."""

import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def ranges(lines):
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    return {canonicalize_name(one.name): one.specifier for one in requirements}


def bounds(specifiers, operator):
    return {
        name: Version(clause.version)
        for name, clauses in specifiers.items()
        for clause in clauses
        if clause.operator == operator
    }


def pins(name):
    return bounds(ranges((ROOT / name).read_text().splitlines()), "==")


ALLOWED = ranges(PROJECT["dependencies"] + EXTRAS["tabicl"] + EXTRAS["catboost"])


def test_every_dependency_has_a_lower_bound_and_it_is_the_oldest_tested_version():
    assert bounds(ALLOWED, ">=") == pins("constraints-oldest.txt")
    assert bounds(ALLOWED, ">=").keys() == ALLOWED.keys()


def test_the_newest_tested_versions_are_allowed():
    newest = pins("constraints.txt")
    assert [name for name, allowed in ALLOWED.items() if newest[name] not in allowed] == []


def test_libraries_whose_private_names_are_used_end_at_the_tested_minor_release():
    newest, upper = pins("constraints.txt"), bounds(ALLOWED, "<")
    for name in ("ray", "tabpfn", "tabicl", "torch", "numba"):
        assert upper.get(name) == Version(f"{newest[name].major}.{newest[name].minor + 1}"), name
