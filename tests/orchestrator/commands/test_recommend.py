import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import tabsweep
from tabsweep.orchestrator.commands.recommend import uncertainty
from tabsweep.schemas.errors import InputError
from tabsweep.workers.target import Classes
from tests.support.helpers import command

QUICK = ["--model", "linear", "--in-process"]


def table(rows=1500, rare=0.5, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    signal = frame.a - frame.b + 0.5 * rng.normal(size=rows)
    return frame.assign(y=np.where(signal > signal.quantile(1 - rare), "yes", "no")), signal


def recommended(frame, *options):
    frame.to_csv("t.csv", index=False)
    done = command("recommend", "t.csv", "--target", "y", "--json", *QUICK, *options)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.slow
def test_what_is_saved_is_what_was_confirmed_on_rows_that_the_search_never_saw():
    frame, _ = table(rare=0.1)
    frame.insert(0, "customer_id", [f"C{number}" for number in range(len(frame))])
    saving = ["--save", "m.pkl", "--db", "r.duckdb", "--write-job", "j.yaml", "--report", "r.html"]
    answer = recommended(frame, "--metric", "log_loss", "--tolerance", "0.05", *saving)
    assert answer["k"] < 512
    assert not (answer["at_chance"] or answer["drift"] or answer["repeated_rows"])

    found = tabsweep.load("r.duckdb")
    seen = "SELECT DISTINCT row_id FROM results JOIN {} USING (task_id) WHERE sweep LIKE '{}%'"
    confirming = set(found.sql(seen.format("predictions", "confirm")).row_id)
    assert len(confirming) == answer["confirming_rows"] == 300
    for view, stage in (("predictions", "search"), ("contexts", "search"), ("contexts", "confirm")):
        assert not confirming & set(found.sql(seen.format(view, stage)).row_id)

    rows = frame.iloc[sorted(confirming)]
    rows.drop(columns="y").to_json("rows.jsonl", orient="records", lines=True, double_precision=15)
    assert command("predict", "m.pkl", "rows.jsonl", "--out", "p.csv").exit_code == 0
    predicted = pd.read_csv("p.csv")
    assert list(predicted) == ["customer_id", "prediction", "proba_no", "proba_yes"]
    assert predicted.customer_id.tolist() == rows.customer_id.tolist()
    of_truth = np.where(rows.y == "yes", predicted.proba_yes, predicted.proba_no)
    assert -np.log(of_truth).mean() == pytest.approx(answer["score"], abs=1e-9)

    page = Path("r.html").read_text()
    assert page.index(f"Use k={answer['k']} with {answer['selector']}") < page.index("Protocol")
    again = command("run", "j.yaml", "--db", "r.duckdb", "--in-process")
    assert "Computed 0 tasks" in again.output


@pytest.mark.slow
def test_a_distilled_context_is_saved_and_whole_classes_stay_numbers():
    frame, _ = table(400)
    frame["y"] = np.where(frame.y == "yes", 10, 9)
    frame.to_csv("t.csv", index=False)
    options = ["--max-k", "20", "--splits", "1", "--save", "m.pkl", "--db", "r.duckdb"]
    done = command("recommend", "t.csv", "--target", "y", "--json", "--in-process", *options)
    answer, saved = json.loads(done.stdout), pickle.loads(Path("m.pkl").read_bytes())
    assert (answer["k"], answer["selector"], saved.classes_.tolist()) == (16, "distil", [9, 10])
    query = "SELECT DISTINCT row_id FROM results JOIN predictions USING (task_id) WHERE sweep = 'boosting-1'"
    rows = frame.iloc[tabsweep.load("r.duckdb").sql(query).row_id]
    auc = roc_auc_score(rows.y, saved.predict_proba(rows)[:, 1])
    assert auc == pytest.approx(answer["score"], abs=0.003)


@pytest.mark.slow
def test_an_easy_table_needs_few_rows_and_a_narrow_tolerance_the_large_context():
    frame, signal = table(600)
    assert recommended(frame.assign(a=frame.a + 5 * (frame.y == "yes")))["k"] == 16
    wide = frame.join(pd.DataFrame(np.random.default_rng(1).normal(size=(600, 60)))).assign(
        y=signal
    )
    answer = recommended(wide, "--splits", "1")
    assert (answer["k"], answer["verdict"], answer["reference_k"]) == (None, "use large", 480)


@pytest.mark.slow
def test_a_number_is_judged_by_a_share_of_its_rmse():
    frame, signal = table()
    answer = recommended(frame.assign(y=1000 * signal), "--tolerance", "0.05", "--save", "m.pkl")
    assert answer["metric"] == "rmse"
    assert answer["reference_score"] == pytest.approx(500, rel=0.1)
    assert answer["loss"] == pytest.approx(answer["score"] / answer["reference_score"] - 1)
    assert command("predict", "m.pkl", "t.csv").stdout.startswith("prediction\n")


@pytest.mark.slow
def test_noise_is_at_chance_even_if_its_rows_repeat():
    noise = table(300)[0].assign(y=np.random.default_rng(5).integers(2, size=300))
    answer = recommended(pd.concat([noise] * 4), "--model", "knn")
    assert (answer["at_chance"], answer["k"], answer["repeated_rows"]) == (True, None, 900)
    assert "repeated rows" in " ".join(answer["advice"])
    refused = command("recommend", "t.csv", "--target", "y", *QUICK, "--save", "m.pkl")
    assert (refused.exit_code, Path("m.pkl").exists()) == (1, False)


@pytest.mark.slow
def test_rows_that_repeat_only_because_columns_have_few_values_are_not_copies():
    frame, _ = table()
    answer = recommended(frame.assign(**(frame[["a", "b", "c"]] > 0)), "--splits", "1")
    assert answer["confirming_rows"] == 300
    assert "kept on one side" not in " ".join(answer["advice"])


@pytest.mark.slow
def test_drift_is_reported_and_time_judges_by_the_latest_rows():
    frame, signal = table()
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index, "D")
    assert not recommended(frame, "--splits", "1")["drift"]
    frame["y"] = (signal > 0) ^ (frame.index >= 1200)
    ignoring = recommended(frame, "--splits", "1")
    assert ignoring["drift"]
    assert "--set time=day" in " ".join(ignoring["advice"])
    timed = recommended(frame, "--set", "time=day")
    assert (timed["drift"], timed["at_chance"], timed["k"]) == (True, True, None)
    assert timed["reference_score"] < 0.1


@pytest.mark.slow
def test_groups_a_test_file_and_a_table_larger_than_the_model_takes():
    frame, _ = table()
    grouped = recommended(frame.assign(g=frame.index // 15), "--set", "group=g", "--max-k", "500")
    assert (grouped["reference_k"], grouped["confirming_rows"]) == (500, 300)
    table(70, seed=1)[0].to_csv("test.csv", index=False)
    assert recommended(frame, "--set", "test=test.csv")["confirming_rows"] == 70


def test_few_groups_leave_a_good_model_unsettled_and_not_at_chance():
    frame, _ = table(600)
    answer = recommended(frame.assign(g=frame.index % 5), "--set", "group=g", "--tolerance", "0.05")
    assert (answer["verdict"], answer["at_chance"]) == ("unsettled", False)
    assert "only 1 of the groups" in " ".join(answer["advice"])


def test_a_test_files_copies_of_training_rows_are_not_scored():
    frame, _ = table(500)
    pd.concat([frame[:40], table(60, seed=1)[0]]).to_csv("test.csv", index=False)
    assert recommended(frame, "--set", "test=test.csv", "--splits", "1")["confirming_rows"] == 60
    frame[:100].to_csv("test.csv", index=False)
    with pytest.raises(InputError, match="100 of the test file's 100 rows"):
        recommended(frame, "--set", "test=test.csv")


def test_new_rows_are_not_misread_by_the_training_files_decimal_mark():
    rows = pd.DataFrame({"a": ["0,5", "1,25", "2,5", "3,75"]})
    fitted = tabsweep.ContextRegressor({"name": "ridge", "alpha": 1e-9}).fit(
        rows, [0.5, 1.25, 2.5, 3.75]
    )
    assert fitted.predict([{"a": 1.234}, {"a": "n/a"}]) == pytest.approx([1.234, 2])
    Path("m.pkl").write_bytes(pickle.dumps(fitted))
    Path("rows.csv").write_text("a\n1.234\n")
    with pytest.raises(InputError, match="set `decimal`"):
        command("predict", "m.pkl", "rows.csv")
    printed = command("predict", "m.pkl", "rows.csv", "--set", "decimal=.").stdout
    assert float(printed.split()[1]) == pytest.approx(1.234)
    with pytest.raises(InputError, match="Spell the key one way"):
        fitted.predict([{"a": 1}, {"A": 2}])


def test_it_says_when_the_rare_class_cannot_settle_it():
    answer = recommended(table(600, rare=0.05)[0], "--tolerance", "0.1")
    assert answer["verdict"] == "unsettled"
    assert "the rarest class has 6" in " ".join(answer["advice"])


@pytest.mark.slow
def test_the_limit_on_latency_is_firm(monkeypatch):
    monkeypatch.setattr("tabsweep.deploying.latency_ms", lambda _, choice: len(choice.context))
    answer = recommended(table()[0], "--tolerance", "0", "--max-cv", "0", "--max-latency-ms", "40")
    assert answer["latency_ms"] <= 40
    assert {row["k"] for row in answer["search"]} == {16, 32}
    with pytest.raises(InputError, match="even a context of 16 rows"):
        recommended(table()[0], "--max-latency-ms", "5")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "rmse"], "unknown metric"),
        (["--save", "t.csv"], "named twice"),
        (["--save", "nowhere/m.pkl"], "folder that exists"),
        (["--report", "r.pdf"], ".html"),
        (["--max-k", "10"], "too few to choose among"),
    ],
)
def test_a_bad_question_is_refused_before_any_compute(options, message):
    with pytest.raises(InputError, match=message):
        recommended(table(200)[0], "--db", "r.duckdb", *options)
    assert not Path("r.duckdb").exists()


def test_predict_names_what_is_wrong():
    frame, _ = table(100)
    fitted = tabsweep.ContextClassifier("linear").fit(frame.drop(columns="y"), frame.y)
    Path("m.pkl").write_bytes(pickle.dumps(fitted))
    Path("rows.json").write_text('{"a": 1, "b": null}')
    with pytest.raises(InputError, match="had a column 'c'"):
        command("predict", "m.pkl", "rows.json")
    frame.to_json("rows.json")
    with pytest.raises(InputError, match="orient='records'"):
        command("predict", "m.pkl", "rows.json")
    with pytest.raises(InputError, match="no fitted estimator"):
        command("predict", "rows.json", "m.pkl")


def test_predict_notes_a_nominal_value_that_training_never_showed():
    rows = [{"size": size % 7, "region": ["North", "South"][size % 2]} for size in range(40)]
    fitted = tabsweep.ContextClassifier("linear").fit(rows, [size % 3 for size in range(40)])
    Path("m.pkl").write_bytes(pickle.dumps(fitted))
    Path("rows.csv").write_text("size,region\n1,north\n2,South.\n3,\n")
    assert "in 1 of 3 rows, first in row 2" in command("predict", "m.pkl", "rows.csv").stderr


def test_the_jackknife_gives_the_textbook_error_of_an_accuracy():
    rng, errors = np.random.default_rng(0), []
    for _ in range(30):
        y = rng.integers(2, size=400)
        proba = np.eye(2)[np.where(rng.random(400) < 0.8, y, 1 - y)]
        scores = uncertainty.scores(Classes(2), y, proba, 1, np.arange(400))
        errors.append(uncertainty.estimate(scores["accuracy"]).error)
    assert np.mean(errors) == pytest.approx((0.8 * 0.2 / 400) ** 0.5, rel=0.08)
