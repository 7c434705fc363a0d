"""The real openml client, against a loopback server that answers as OpenML's API does."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabsweep.orchestrator.datasets import openml_requests
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.datasets.directory import DataDirectory
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError
from tests.support.helpers import OPENML, cli, needs_shared, write_job

HEAD = (
    "@relation r\n@attribute x numeric\n@attribute code {10,2}\n@attribute class {None,b}\n@data\n"
)
DENSE = HEAD + "1.5,2,None\n?,10,b\n3,?,b\n"
SPARSE = "@relation r\n@attribute x numeric\n@attribute z numeric\n@attribute class {0,1}\n@data\n{0 2,2 1}\n{1 5}\n"
NS = 'xmlns:oml="http://openml.org/openml"'


def xml(root, **fields):
    inner = "".join(
        f"<oml:{key}>{value}</oml:{key}>" for key, value in fields.items() if value is not None
    )
    return f"<oml:{root} {NS}>{inner}</oml:{root}>"


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        kind, number = self.path.partition("?")[0].split("/")[-2:]
        status, body = 200, SPARSE if number == "2" else DENSE
        body = server.tables.get(number, body)
        if (kind, number) in server.stalls:
            server.released.wait(5)
            return
        if server.flaky and len(server.requests) % 3 == 0:
            status, body = 412, xml("error", code=107, message="Database connection error")
        elif server.outages.get(number, 0) > 0:
            server.outages[number] -= 1
            status, body = 503, "<html>busy"
        elif int(number) > 100:
            status, body = 412, xml("error", code=111, message="Unknown dataset")
        elif kind == "data":
            body = xml(
                "data_set_description", id=number, name=f"set{number}", version=1, description="d",
                format="Sparse_ARFF" if number == "2" else "ARFF", url=f"{server.url}/file/{number}",
                parquet_url=f"{server.url}/bucket/8.pq" if number == "8" else None,
                default_target_attribute=None if number == "3" else "class",
                md5_checksum=hashlib.md5(body.encode()).hexdigest(),
            )  # fmt: skip
        elif kind == "study":
            tasks = "".join(f"<oml:task_id>{task}</oml:task_id>" for task in server.tasks)
            data = "<oml:data_id>1</oml:data_id><oml:data_id>4</oml:data_id>"
            body = xml(
                "study",
                id=number,
                main_entity_type="task",
                name="s",
                description="d",
                status="active",
                creation_date="2020",
                creator=1,
                data=data,
                tasks=tasks,
            )
        elif kind == "task":
            source = xml("data_set", data_set_id=int(number) - 10, target_feature="class")
            folds = '<oml:parameter name="number_folds">10</oml:parameter>' * 2
            procedure = f"<oml:estimation_procedure><oml:id>1</oml:id><oml:type>crossvalidation</oml:type><oml:data_splits_url>{server.url}/s/1</oml:data_splits_url>{folds}</oml:estimation_procedure>"
            inputs = f'<oml:input name="source_data">{source}</oml:input><oml:input name="estimation_procedure">{procedure}</oml:input>'
            type_id, task_type = server.task_types.get(number, (1, "Supervised Classification"))
            body = xml("task", task_id=number, task_type_id=type_id, task_type=task_type).replace(
                "</oml:task>", inputs + "</oml:task>"
            )
        elif kind == "features":
            body = xml(
                "data_features",
                feature="<oml:index>0</oml:index><oml:name>class</oml:name><oml:data_type>nominal</oml:data_type><oml:nominal_value>None</oml:nominal_value><oml:nominal_value>b</oml:nominal_value>",
            )
        elif server.cut_short:
            body = body[:-9]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as api:
        api.url, api.requests, api.outages, api.cut_short = (
            f"http://127.0.0.1:{api.server_port}",
            [],
            {},
            False,
        )
        api.tasks, api.task_types, api.tables = [11, 14], {}, {}
        api.flaky, api.stalls, api.released = False, set(), threading.Event()
        threading.Thread(target=api.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("TABSWEEP_OPENML_URL", f"{api.url}/api/v1/xml")
        monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
        monkeypatch.setattr(openml_requests, "RETRY_DELAYS_S", (0, 0, 0))
        yield api
        api.released.set()
        api.shutdown()


def sources(path, offline=False, **options):
    return Catalog(Path.cwd(), Path("data"), offline).sources(DatasetSpec(path=path, **options))


def test_a_dataset_is_downloaded_once_and_keeps_its_types(server):
    [source] = sources("openml:1")
    assert (source.name, source.data.classes, source.data.levels) == ("set1", ("None", "b"), (0, 2))
    np.testing.assert_array_equal(source.data.X, [[1.5, 1], [np.nan, 0], [3, np.nan]])
    server.requests.clear()
    assert sources("openml:1")[0].data.checksum == source.data.checksum
    assert server.requests == []


def test_a_sparse_dataset_loads(server):
    data = sources("openml:2")[0].data
    assert (data.X.tolist(), data.y.tolist()) == ([[2, 0], [0, 5]], [1, 0])


def test_a_dataset_without_a_default_target_asks_for_one(server):
    with pytest.raises(InputError, match="no default target"):
        sources("openml:3")
    assert sources("openml:3", target="class")[0].data.classes == ("None", "b")


def test_an_unknown_id_is_bad_input_and_so_is_no_network(server, monkeypatch):
    with pytest.raises(InputError, match="no public dataset 999"):
        sources("openml:999")
    monkeypatch.setenv("TABSWEEP_OPENML_URL", "http://127.0.0.1:9/api/v1/xml")
    with pytest.raises(InputError, match="cannot be reached.*--offline"):
        sources("openml:1")
    assert sources("openml:1", offline=True)[0].unavailable.status == "skipped"


def test_server_errors_are_retried_and_then_fail_that_dataset_alone(server):
    server.outages = {"1": 2, "4": 99}
    assert sources("openml:1")[0].data is not None
    assert sources("openml:4")[0].unavailable.status == "failed"


def test_a_cut_download_is_never_kept_and_a_damaged_file_is_replaced(server):
    good = sources("openml:1")[0].data.checksum
    server.cut_short = True
    assert sources("openml:4")[0].unavailable
    assert sources("openml:1", offline=True)[0].data.checksum == good
    server.cut_short = False
    Path("data/1-set1.csv").write_text("x,code,class\n1,2,b\n")
    assert sources("openml:1")[0].data.checksum == good


def test_a_read_only_data_directory_is_left_alone(server):
    Path("data").mkdir(mode=0o555)
    assert sources("openml:1")[0].data is not None
    assert list(Path("data").iterdir()) == []


def test_tasks_and_suites_name_their_datasets_and_work_offline_afterwards(server):
    assert [one.name for one in sources("openml-task:14")] == ["set4"]
    assert [one.name for one in sources("openml-suite:9")] == ["set1", "set4"]
    assert [one.name for one in sources("openml-suite:9", offline=True)] == ["set1", "set4"]


def test_a_stalled_server_times_out_and_fails_that_dataset_alone(server, monkeypatch):
    monkeypatch.setattr(openml_requests, "STALL_S", 0.05)
    server.stalls = {("file", "1")}
    problem = sources("openml:1")[0].unavailable
    assert (problem.status, "timed out" in str(problem)) == ("failed", True)


def test_a_stalled_store_of_parquet_files_gives_way_to_the_arff_file(server, monkeypatch):
    monkeypatch.setattr(openml_requests, "STALL_S", 0.1)
    server.stalls = {("bucket", "8.pq")}
    assert sources("openml:8")[0].data.classes == ("None", "b")
    assert sum(path.startswith("/bucket") for path in server.requests) == 4


def test_a_suite_is_listed_though_every_third_request_fails(server):
    server.flaky, server.tasks = True, [11, 14, 15, 16]
    assert [len(one.data.y) for one in sources("openml-suite:9")] == [3] * 4


def numbered(declaration, count):
    rows = "".join(f"{i % 11},{3 * (i % count)}\n" for i in range(120))
    return f"@relation r\n@attribute x numeric\n@attribute class {declaration}\n@data\n{rows}"


def test_unsuitable_members_of_a_suite_are_skipped_by_name(server):
    server.tasks = [11, 15, 16, 17, 999]
    server.tables = {"5": numbered("numeric", 7), "6": numbered("{0}", 1)}
    server.task_types = {"15": (2, "Supervised Regression"), "17": (5, "Clustering")}
    for offline in (False, True):
        good, of_numbers, *others = sources("openml-suite:9", offline)
        assert (good.name, good.unavailable, of_numbers.data.y.max()) == ("set1", None, 18)
        assert [one.name for one in others] == ["set6", "set7", "openml-task:999"]
        reasons = ["in every row", "clustering", "private"]
        for source, reason in zip(others, reasons, strict=True):
            assert (source.unavailable.status, source.data) == ("skipped", None)
            assert reason in str(source.unavailable)
    with pytest.raises(InputError, match="task 17 is a clustering task"):
        sources("openml-task:17")
    with pytest.raises(InputError, match="none of its tasks can be run.*unknown column 'typo'"):
        sources("openml-suite:9", drop=["typo"])


def test_a_nominal_target_of_many_numbers_is_classes(server):
    declared = "{" + ",".join(str(3 * i) for i in range(30)) + "}"
    server.tables = {"5": numbered(declared, 30), "6": numbered("numeric", 30)}
    assert len(sources("openml:5")[0].data.classes) == 30
    assert sources("openml:6")[0].data.is_regression


def test_a_directory_in_the_first_format_still_opens(server):
    content = "x,class\n" + "".join(f"{i},{i % 30 + 1}\n" for i in range(90))
    Path("data").mkdir()
    Path("data/5-old.csv").write_text(content)
    Path("data/task-15.json").write_text('[[5, "class"]]')
    Path("data/index.csv").write_text(
        "id,name,file,target,rows,features,classes,categorical,sha256\n"
        f"5,old,5-old.csv,class,90,1,30,,{hashlib.sha256(content.encode()).hexdigest()}\n"
    )
    assert len(sources("openml-task:15", offline=True)[0].data.classes) == 30
    assert sources("openml:1")[0].name == "set1"
    assert sources("openml:5")[0].data.X[:, 0].tolist() == list(range(90))
    server.task_types = {"15": (2, "Supervised Regression")}
    assert sources("openml-task:15")[0].data.is_regression


def test_fetch_fills_a_data_directory(server):
    done = cli("fetch", write_job(datasets=["openml:1", "openml:2"]), "--data-dir", "data")
    assert done.returncode == 0, done.stderr
    assert set(DataDirectory(Path("data")).index) == {"1", "2"}


def test_writers_at_the_same_time_lose_no_entry():
    frame = pd.DataFrame({"x": [1, 2], "y": ["a", "b"]})
    with ThreadPoolExecutor(8) as threads:
        list(
            threads.map(
                lambda i: DataDirectory(Path("data")).add(str(i), "../n", frame, "y", []), range(24)
            )
        )
    directory = DataDirectory(Path("data"))
    assert all(directory.read(str(i)) is not None for i in range(24))


@needs_shared
def test_every_reference_dataset_has_the_size_that_its_index_states():
    catalog = Catalog(Path.cwd(), OPENML, offline=True)
    for number, entry in DataDirectory(OPENML).index.items():
        data = catalog.sources(DatasetSpec(path=f"openml:{number}"))[0].data
        assert (*data.X.shape, len(data.classes)) == tuple(
            int(entry[key]) for key in ("rows", "features", "classes")
        )
