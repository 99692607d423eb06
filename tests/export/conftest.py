from functools import partial

import engines
import pytest


@pytest.fixture(scope="session")
def postgres():
    if not engines.postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with engines.postgres_server() as connection:
        yield connection


@pytest.fixture(params=["onnx", "duckdb", "sqlite", "postgres", "spark"])
def engine(request):
    return request.param


@pytest.fixture
def score(engine, request):
    if engine == "onnx":
        return engines.by_onnx
    execute = getattr(engines, f"{engine}_rows")
    if engine in ("postgres", "spark"):
        execute = partial(execute, request.getfixturevalue(engine))
    return engines.by_sql(engine, execute)
