"""What is and is not in a plugin's id, and that the code which runs is the code in the id."""

import importlib
import inspect
import json
import pickle
import py_compile
import shutil
import sys
import time
import traceback
import zipfile
from importlib.metadata import version
from importlib.util import spec_from_file_location
from pathlib import Path
from types import SimpleNamespace

import pytest

from tabsweep.orchestrator.planning.plugin_files import locate
from tabsweep.schemas.errors import InputError
from tabsweep.workers.plugins import import_target
from tests.support.helpers import write

NAMES = ("helper", "lib", "pack", "space", "dep")


@pytest.fixture(autouse=True)
def own_import_state(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in NAMES]:
        del sys.modules[name]


def lay_out(files):
    for path, text in files.items():
        write(path, text)


def identity(module="mine.py", folder="job"):
    return locate(module, Path(folder))[1]


def sent(module="mine.py", folder="job"):
    return pickle.loads(pickle.dumps(locate(module, Path(folder))[0]))


def target(module="mine.py", folder="job", attribute="f"):
    return import_target(f"{module}:{attribute}", sent(module, folder))


def on_path(folder):
    sys.path.append(str(Path(folder).resolve()))


def install(name, release, files):
    shutil.rmtree("site-packages", ignore_errors=True)
    lay_out({f"site-packages/{path}": text for path, text in files.items()})
    info = f"site-packages/{name}-0.dist-info"
    write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}\n")
    write(f"{info}/RECORD", "".join(f"{path},,\n" for path in files))
    on_path("site-packages")


def test_two_modules_of_one_package_differ_and_so_does_swapping_their_texts():
    near, far = "def f(): return 1", "def f(): return 2"
    write("job/sel/__init__.py", "from . import near, far")
    lay_out({"job/sel/near.py": near, "job/sel/far.py": far})
    before = identity("sel.near")
    assert before != identity("sel.far")
    assert (target("sel.near")(), target("sel.far")()) == (1, 2)
    lay_out({"job/sel/near.py": far, "job/sel/far.py": near})
    assert identity("sel.near") != before


HERE = "import os, sys\nfrom pathlib import Path\n"
# The plugin, and the file whose V it returns. `path/` is on sys.path.
ROUTES = {
    "beside": ("import helper\nf = lambda: helper.V", "job/helper.py"),
    "lazy": ("def f():\n import helper\n return helper.V", "job/helper.py"),
    "relative": ("from .helper import V\nf = lambda: V", "job/helper.py"),
    "namespace": ("import lib.deep.a\nf = lambda: lib.deep.a.V", "job/lib/deep/a.py"),
    "renamed": ("import lib.deep.a as b\nf = lambda: b.V", "job/lib/deep/a.py"),
    "package": ("from lib import V\nf = lambda: V", "job/lib/__init__.py"),
    "sys.path": ("from lib import a\nf = lambda: a.V", "path/lib/a.py"),
    "standard name": ("import statistics\nf = lambda: statistics.V", "job/statistics.py"),
    **{name: (f"import {name}\nf = lambda: {name}.V", f"job/{name}.py") for name in ("workers", "schemas", "orchestrator")},
    "literal": ("import importlib\nf = lambda: importlib.import_module('helper').V", "path/helper.py"),
    "aliased": ("from importlib import import_module as m\nf = lambda: m('.a', 'lib').V", "path/lib/a.py"),
    "dunder": ("f = lambda: __import__('lib', fromlist=['a']).a.V", "path/lib/a.py"),
    "computed": ("import importlib\nf = lambda n='helper': importlib.import_module(n).V", "job/helper.py"),
    "computed in a package": ("import importlib\nf = lambda n='a': importlib.import_module(f'lib.{n}').V", "path/lib/a.py"),
    "exec": ("exec('import helper')\nf = lambda: helper.V", "job/helper.py"),
    "pathlib": (HERE + "UP = Path(__file__).resolve().parents[1]\nsys.path.insert(0, str(UP / 'near'))\nimport helper\nf = lambda: helper.V", "near/helper.py"),
    "os.path": (HERE + "sys.path.append(os.path.join(os.path.dirname(__file__), '..', 'near'))\nimport helper\nf = lambda: helper.V", "near/helper.py"),
}  # fmt: skip


@pytest.mark.parametrize(("plugin", "imported"), ROUTES.values(), ids=ROUTES)
def test_what_a_plugin_imports_counts_travels_and_is_reloaded(plugin, imported):
    on_path("path")
    lay_out({"job/mine.py": plugin, imported: "V = 1"})
    before = identity()
    assert target()() == 1
    write(imported, "V = 2")
    assert identity() != before
    assert target()() == 2
    write(imported, "V = 3")
    files = sent()
    for folder in ("job", "path", "near"):
        shutil.rmtree(folder, ignore_errors=True)
    assert import_target("mine.py:f", files)() == 3


def test_a_library_may_import_what_pip_installed_in_a_target_folder_but_no_loose_file():
    install("pack", "1", {"pack.py": "import importlib\nload = importlib.import_module"})
    lay_out({"target/dep/__init__.py": "V = 1", "target/helper.py": "V = 2"})
    write("target/dep-1.dist-info/RECORD", "dep/__init__.py,,\n")
    on_path("target")
    write("job/mine.py", "import pack\nf = lambda name: pack.load(name).V")
    assert target()("dep") == 1
    with pytest.raises(ImportError, match="an edit there would go unseen"):
        target()("helper")


def test_a_star_import_and_a_listing_of_a_package_reach_its_modules():
    lay_out({"job/lib/__init__.py": "__all__ = ['a']", "job/lib/a.py": "V = 1"})
    write("job/mine.py", "from lib import *\nf = lambda: a.V")
    assert target()() == 1
    listing = "import pkgutil\nf = lambda: [m.name for m in pkgutil.iter_modules(__path__)]"
    write("job/lib/__init__.py", listing)
    assert set(identity("lib")["source"]) == {"lib/__init__.py", "lib/a.py"}
    assert target("lib")() == ["a"]


def test_a_folder_added_to_the_path_counts_only_for_later_imports():
    lay_out({f"{place}/{name}.py": f"V = {place!r}" for place in ("job", "near") for name in ("helper", "lib")})  # fmt: skip
    write("job/mine.py", "import sys, helper\nsys.path.insert(0, 'near')\nimport lib\nf = lambda: (helper.V, lib.V)")  # fmt: skip
    assert target()() == ("job", "near")


def test_a_file_inside_a_package_can_import_from_above():
    lay_out({"job/lib/__init__.py": "", "job/lib/a.py": "V = 1", "job/lib/sub/__init__.py": ""})
    write("job/lib/sub/mine.py", "from ..a import V\nf = lambda: V")
    assert target("lib/sub/mine.py")() == 1


def test_a_file_that_is_run_by_its_path_counts():
    write("job/mine.py", "import runpy, pathlib\nrunpy.run_path(pathlib.Path(__file__).parent / '../x.py')")  # fmt: skip
    write("x.py", "V = 1")
    before = identity()
    write("x.py", "V = 2")
    assert identity() != before


def test_an_editable_install_with_an_import_finder_counts_by_its_source():
    init = write("checkout/src/__init__.py", "").resolve()
    finder = SimpleNamespace(
        find_spec=lambda name, *_: spec_from_file_location(name, init) if name == "lib" else None
    )
    write("job/mine.py", "from lib.a import V\nf = lambda: V")
    write("job/lib/notes.txt", "A folder of the same name does not hide it.")
    sys.meta_path.append(finder)
    try:
        for value in (1, 2):
            write("checkout/src/a.py", f"V = {value}")
            assert target()() == value
    finally:
        sys.meta_path.remove(finder)


def test_source_in_a_zip_file_counts():
    with zipfile.ZipFile("code.zip", "w") as archive:
        archive.writestr("lib/__init__.py", "V = 1")
    on_path("code.zip")
    write("job/mine.py", "import lib\nf = lambda: lib.V")
    assert "lib/__init__.py" in identity()["source"]
    assert target()() == 1


def test_source_that_could_not_be_foreseen_is_refused_rather_than_run():
    write("far/helper.py", "V = 1")
    write("job/mine.py", "import os, sys\nsys.path.insert(0, os.getcwd() + '/far')\nimport helper")
    with pytest.raises(ImportError, match="an edit there would go unseen"):
        target()


def test_a_computed_name_tolerates_a_broken_file_but_a_plain_import_names_it():
    lay_out({"job/mine.py": "f = lambda name: __import__(name).V", "job/draft.py": "def"})
    write("job/helper.py", "V = 1")
    assert target()("helper") == 1
    write("job/mine.py", "import draft")
    with pytest.raises(InputError, match=r"draft\.py, line 1"):
        identity()


def test_a_compiled_module_counts_by_its_checksum_and_must_not_change():
    write("job/mine.py", "import helper\nf = lambda: helper.V")
    py_compile.compile(write("a.py", "V = 1"), "job/helper.pyc")
    before = identity()
    assert target()() == 1
    py_compile.compile(write("a.py", "V = 2"), "job/helper.pyc")
    assert identity() != before
    with pytest.raises(ImportError, match="Restart Python"):
        target()
    write("job/helper.so", "one build")
    before = identity()
    write("job/helper.so", "another")
    assert identity() != before


def test_a_library_counts_by_its_release_and_the_standard_library_does_not():
    write("job/mine.py", "import json, os.path, tabsweep, absent\nfrom dep import a")
    seen = []
    for release in ("1.0", "1.0+cpu", "1.1"):
        install("dep", release, {"dep/__init__.py": "", "dep/a.py": ""})
        seen.append(identity())
    assert seen[0] == seen[1] != seen[2]
    assert (seen[0]["libraries"], list(sent().modules)) == ({"dep": "1.0"}, ["mine"])


def test_a_namespace_can_be_part_installed_and_part_local():
    install("dep", "1", {"space/theirs.py": "V = 1"})
    write("job/space/ours.py", "V = 2")
    write("job/mine.py", "from space import ours, theirs\nf = lambda: (ours.V, theirs)")
    assert target()() == (2, importlib.import_module("space.theirs"))
    assert identity()["libraries"] == {"dep": "1"}


def test_a_reinstall_under_the_same_version_is_seen_and_runs():
    seen = []
    for value in (1, 22):
        files = {"pack/__init__.py": "", "pack/a.py": "from .b import f"}
        install("pack", "1", files | {"pack/b.py": f"f = lambda: {value}"})
        seen.append(identity("pack.a"))
        assert (sent("pack.a"), target("pack.a")()) == (None, value)
    assert seen[0] != seen[1]


def test_a_class_of_a_large_library_is_located_quickly():
    started = time.process_time()
    files, found = locate("sklearn.ensemble", Path())
    assert time.process_time() - started < 0.7
    assert (files, found["libraries"]["scikit-learn"]) == (None, version("scikit-learn"))
    assert found != identity("sklearn.tree")


def test_locating_runs_nothing():
    lay_out({"path/lib/__init__.py": "open('ran', 'w')", "path/lib/a.py": "open('ran', 'w')"})
    on_path("path")
    assert sent("lib.a").entry == "lib.a"
    with pytest.raises(InputError, match="no module 'lib.b'"):
        identity("lib.b")
    assert not Path("ran").exists()


EVERY_SYNTAX = '''
import os
class A(int, metaclass=type):
    """One.

    Two é 🫨.
    """
    async def f(self, a, /, b=None, *c, d: int = 0x10, **e) -> None:
        print(f"{a!r:>{b}} and {d:.2f}{{" "x" f"{a=}{b:}", f"", u"u", b"b", 1e3, 2j, ..., {**e})
        match a:
            case [None, False, *_] | {"k": 0}: return lambda: [x async for x in c if x]
try: pass
except* OSError as error: raise
'''


def test_the_digest_of_source_is_pinned_for_every_python():
    write("job/mine.py", EVERY_SYNTAX)
    assert identity()["source"] == {"mine.py": "d6617b55ae6e31d22515"}


def test_layout_and_place_change_nothing(tmp_path):
    write("job/mine.py", "import helper\ndef f(a,b):\n  '''Doc.\n\n  More. '''\n  return (a+b, 'x' 'y')")  # fmt: skip
    write("job/helper.py", "V = 16")
    before = identity()
    Path("job/mine.py").write_bytes(
        b'# Why.\r\nimport helper\r\n\r\ndef f(\r\n    a, b,\r\n):\r\n    """Doc.\r\n\r\n    More.\r\n    """\r\n    return a + b, "xy"\r\n'
    )
    lay_out({"job/helper.py": "V = 0x10  # sixteen", "job/unused.py": ""})
    shutil.move("job", "moved")
    assert identity(folder="moved") == before
    assert tmp_path.name not in json.dumps(before)


def test_small_differences_in_meaning_are_different_ids():
    values = ["1", "1.0", "True", "'1'", "b'1'", "None", "'None'", "0", "''", "[]", "()", "[[]]", "f'{a}'", "f'{a!r}'", "'{a}'", "a[1:]", "a[:1]", "'a b'", "'a  b'"]  # fmt: skip
    seen = set()
    for value in values:
        write("job/mine.py", f"V = {value}")
        seen.add(json.dumps(identity()))
    assert len(seen) == len(values)


def test_each_plugin_has_its_own_helper_and_the_users_is_left_alone():
    write("path/helper.py", "V = 'user'")
    on_path("path")
    users = importlib.import_module("helper")
    for folder in "ab":
        write(f"{folder}/mine.py", "def f():\n import helper\n return helper.V")
        write(f"{folder}/helper.py", f"V = {folder!r}")
    path = list(sys.path)
    a, b = target(folder="a"), target(folder="b")
    assert [b(), a(), b(), a()] == ["b", "a", "b", "a"]
    assert (sys.modules["helper"], users.V, sys.path) == (users, "user", path)


def test_libraries_that_ask_for_a_helper_by_name_get_the_callers():
    plugin = """
        import pickle, importlib.resources, lib.a
        f = lambda: (pickle.loads(b"clib.a\\nV\\n."), importlib.resources.files("lib").parent.name)
    """
    for folder in "ab":
        write(f"{folder}/mine.py", plugin)
        lay_out({f"{folder}/lib/__init__.py": "", f"{folder}/lib/a.py": f"V = {folder!r}"})
    a, b = target(folder="a"), target(folder="b")
    assert [a(), b(), a()] == [("a", "a"), ("b", "b"), ("a", "a")]
    write("path/lib.py", "V = 'user'")
    on_path("path")
    assert importlib.import_module("lib").V == "user"


@pytest.mark.parametrize("name", ["random", "numpy"])
def test_a_file_named_after_a_library_imports_the_library(name):
    write(f"job/{name}.py", f"import {name}\nf = lambda: {name}")
    assert target(f"{name}.py")() is importlib.import_module(name)


def test_the_hashed_source_runs_after_an_edit_and_tracebacks_show_it():
    write("job/mine.py", "def f():\n import helper\n raise ValueError(helper.V, helper.__file__)")
    helper = write("job/helper.py", "V = 'hashed'")
    function = target()
    write("job/helper.py", "V = 'edited'")
    with pytest.raises(ValueError) as raised:
        function()
    assert raised.value.args == ("hashed", str(helper.resolve()))
    frame = traceback.extract_tb(raised.tb)[-1]
    assert (frame.filename, frame.lineno) == (str(Path("job/mine.py").resolve()), 3)


def test_equal_plugins_in_two_folders_each_know_their_own_place():
    for folder in "ab":
        write(f"{folder}/mine.py", "f = lambda: __file__")
    assert [Path(target(folder=folder)()).parent.name for folder in "ab"] == ["a", "b"]


def test_classes_work_with_dataclasses_pickle_clone_and_pydantic():
    from pydantic import TypeAdapter
    from sklearn.base import clone

    write("job/helper.py", "import enum\nMode = enum.Enum('Mode', {'FAST': 'fast'})")
    write(
        "job/mine.py",
        """
        from __future__ import annotations
        from dataclasses import dataclass
        from sklearn.base import BaseEstimator
        from helper import Mode

        @dataclass
        class Model(BaseEstimator):
            mode: Mode
        """,
    )
    model = TypeAdapter(target(attribute="Model")).validate_python({"mode": "fast"})
    assert model.mode.name == "FAST"
    assert pickle.loads(pickle.dumps(model)) == clone(model) == model
    assert "mode: Mode" in inspect.getsource(type(model))


def test_numbas_cache_does_not_outlive_an_edit_to_another_module():
    write("job/mine.py", "import numba\nfrom helper import V\n@numba.njit(cache=True)\ndef f(): return V")  # fmt: skip
    for value in (1, 2):
        write("job/helper.py", f"V = {value}")
        assert target()() == value
