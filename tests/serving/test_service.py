"""`fastlr serve`, as a process on a free port of loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from http.client import HTTPConnection
from subprocess import PIPE

import numpy as np
import pandas as pd
import pytest

import fastlr
from fastlr.cli import main

TEXTS = ["good food", "very good", "bad food", "so bad", "很好吃", "不好吃"]
LABELS = ["yes", "yes", "no", "no", "yes", "no"]
X = np.random.default_rng(0).normal(size=(90, 2))
FRAME = pd.DataFrame({"age": X[:, 0], "city": np.where(X[:, 1] > 0, "北京", "Oslo")})


def text_model(labels=LABELS):
    return fastlr.TextClassifier().fit(TEXTS, labels)


class Server:
    def __init__(self, path, line):
        self.path, self.line, self.port = path, line, int(line.rpartition(":")[2])

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=30))

    def ask(self, route, body=None, headers=None, method=None):
        body = json.dumps(body) if isinstance(body, dict | list) else body
        with self.connect() as connection:
            method = method or ("GET" if body is None else "POST")
            connection.request(method, route, body, headers or {})
            response = connection.getresponse()
            assert response.getheader("content-type") == "application/json"
            return response.status, json.load(response)

    def health_once(self, wanted):
        for _ in range(1500):
            if wanted(health := self.ask("/health")[1]):
                return health
            time.sleep(0.02)
        raise AssertionError(health)

    def use(self, model):
        before = self.ask("/health")[1]["reloads"]
        model.save(self.path)
        self.health_once(lambda health: health["reloads"] > before)
        return model


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "model.fastlr"
    text_model().save(path)
    options = ["--port", "0", "--max-body", "100K", "--allow-host", "models.example"]
    command = [sys.executable, "-m", "fastlr", "serve", path, *options]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as run:
        try:
            yield Server(path, run.stdout.readline())
        finally:
            run.terminate()
            assert "Traceback" not in run.communicate()[1]


def test_it_listens_on_loopback_and_answers_to_its_own_names(server):
    assert server.line.startswith("listening on http://127.0.0.1:")
    for host in ("localhost:1", "[::1]:80", "Models.example"):
        assert server.ask("/health", headers={"Host": host})[0] == 200
    status, answer = server.ask("/predict", {"rows": []}, {"Host": "other.example"})
    assert status == 403 and "--allow-host" in answer["error"]


@pytest.mark.parametrize("rows", [["good"], [], ["不好吃", None, "", "bad\nfood"], ["good " * 900]])
def test_texts_get_what_python_gives(server, rows):
    model = server.use(text_model())
    expected = {
        "classes": ["no", "yes"],
        "labels": model.predict(rows).tolist(),
        "probabilities": model.predict_proba(rows).tolist(),
    }
    assert server.ask("/predict", {"rows": rows}) == (200, expected)


def test_reasons_add_up_and_have_their_places(server):
    model = server.use(text_model())
    (why,) = server.ask("/explain", {"rows": ["so good"], "label": "no"})[1]["explanations"]
    assert (why["label"], why["logit"]) == ("no", model.explain("so good", "no").logit)
    total = why["intercept"] + sum(each["share"] for each in why["shares"])
    assert total == pytest.approx(why["logit"])
    assert {each["name"]: each["spans"] for each in why["shares"]}["good"] == [[3, 7]]


def test_tables_take_objects_and_several_labels_come_as_lists(server):
    labels = pd.DataFrame((X > 0) ^ (np.arange(90) < 9)[:, None], columns=["old", "far"])
    model = server.use(fastlr.TableClassifier(C=10).fit(FRAME, labels))
    rows = [{"age": 2, "city": "北京"}, {"age": -2, "city": "Oslo"}]
    answer = server.ask("/predict", {"rows": rows})[1]
    assert answer["labels"] == [["old", "far"], []]
    assert answer["probabilities"] == model.predict_proba(rows).tolist()
    assert len(server.ask("/explain", {"rows": rows})[1]["explanations"]) == 2
    assert server.ask("/health")[1]["columns"] == {"age": "number", "city": "string"}
    for row, cause in [({"age": 1}, "city"), ({"age": "old", "city": ""}, "age"), ("x", "object")]:
        status, answer = server.ask("/predict", {"rows": [row]})
        assert status == 400 and cause in answer["error"]


def test_matrices_take_lists_or_objects(server):
    days = np.array([date(2024, 1, day) for day in (1, 2, 3)])
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = server.use(fastlr.LogisticRegression().fit(frame, days[np.arange(90) % 3]))
    rows = [X[0].tolist(), {"b": X[1, 1], "a": X[1, 0]}]
    answer = server.ask("/predict", {"rows": rows})[1]
    assert answer["probabilities"] == model.predict_proba(frame[:2]).tolist()
    assert answer["labels"] == list(map(str, model.predict(frame[:2])))
    assert len(server.ask("/explain", {"rows": rows})[1]["explanations"]) == 2
    for row, cause in [([1], "2 numbers"), ([1, None], "2 numbers"), ({"a": 1}, '"b"')]:
        status, answer = server.ask("/predict", {"rows": [row]})
        assert status == 400 and cause in answer["error"]


def test_bad_requests_are_told_the_cause(server):
    server.use(text_model())
    for route, body, status, cause in [
        ("/predict", b"", 400, "not valid JSON"),
        ("/predict", b'{"rows": ["\xff"]}', 400, "not valid JSON"),
        ("/predict", b"[" * 50_000, 400, "not valid JSON"),
        ("/predict", ["good"], 400, '{"rows": [...]}'),
        ("/predict", {"rows": "good"}, 400, '{"rows": [...]}'),
        ("/predict", {"rows": ["good", 3]}, 400, "row 1 must be a string"),
        ("/predict", {"rows": [["a", 3]]}, 400, "tokens"),
        ("/predict", {"rows": [], "tpo": 1}, 400, "tpo"),
        ("/explain", {"rows": ["good"], "label": "maybe"}, 400, "maybe"),
        ("/explain", {"rows": ["good"], "label": []}, 400, "label"),
        ("/explain", {"rows": [""] * 1001}, 413, "1,000"),
        ("/predict", {"rows": ["a" * 110_000]}, 413, "102,400"),
        ("/predict", iter([b" " * 60_000] * 2), 413, "102,400"),
        ("/predict", None, 405, "POST /predict"),
        ("/health", b"{}", 405, "GET /health"),
        ("/", None, 404, "POST /predict"),
    ]:
        found, answer = server.ask(route, body)
        assert found == status and cause in answer["error"], answer


def test_a_long_body_is_refused_before_it_is_sent(server):
    assert server.ask("/predict", None, {"Content-Length": str(10**10)}, "POST")[0] == 413


def test_reloads_under_load_lose_and_mix_up_no_request(server):
    models = [text_model(), text_model(["c", "a", "b", "b", "a", "c"])]
    server.use(models[0])
    done = False

    def client(text):
        allowed, seen = [model.predict_proba([text]).tolist() for model in models], set()
        with server.connect() as connection:
            while not done:
                connection.request("POST", "/predict", json.dumps({"rows": [text]}))
                answer = json.load(connection.getresponse())
                seen.add(number := allowed.index(answer["probabilities"]))
                assert answer["classes"] == models[number].classes_.tolist()
        return seen

    with ThreadPoolExecutor(len(TEXTS)) as pool:
        clients = pool.map(client, TEXTS)
        try:
            for turn in range(1, 5):
                server.use(models[turn % 2])
        finally:
            done = True
        assert list(clients) == [{0, 1}] * len(TEXTS)


def test_a_damaged_or_missing_file_leaves_the_earlier_model(server):
    server.use(text_model())
    before = server.ask("/predict", {"rows": ["good"]})
    server.path.write_bytes(server.path.read_bytes()[:-9])
    server.health_once(lambda health: "cut short" in (health["reload_error"] or ""))
    server.path.unlink()
    server.health_once(lambda health: "No such file" in health["reload_error"])
    assert server.ask("/predict", {"rows": ["good"]}) == before
    server.use(text_model())
    assert server.ask("/health")[1]["reload_error"] is None


def test_a_port_that_is_taken_is_one_line(server, capsys):
    assert main(["serve", str(server.path), "--port", str(server.port)]) == 1
    assert "already in use" in capsys.readouterr().err
