"""The real engines. Each scores an Arrow table by a model's export: labels and probabilities."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

TABLE, ROW = 'new "rows"', "row number"
POSTGRES_TYPES = {
    "int64": "BIGINT",
    "double": "FLOAT8",
    "float": "FLOAT4",
    "bool": "BOOLEAN",
    "date32[day]": "DATE",
}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _rows(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def by_sql(dialect, execute):
    def score(model, table):
        table = table.append_column(ROW, pa.array(range(len(table)), pa.int64()))
        rows = sorted(execute(model.to_sql(TABLE, dialect, keep=[ROW]), table), key=lambda r: r[0])
        return [row[1] for row in rows], np.array([row[2:] for row in rows], float)

    return score


def duckdb_rows(query, table):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'Asia/Kathmandu'")
        connection.register(TABLE, table)
        return connection.execute(query).fetchall()


def sqlite_rows(query, table):
    rows = [[str(cell) if isinstance(cell, date) else cell for cell in row] for row in _rows(table)]
    with closing(sqlite3.connect(":memory:")) as connection:
        names, marks = ", ".join(map(_quoted, table.column_names)), ", ".join("?" * len(rows[0]))
        connection.execute(f"CREATE TABLE {_quoted(TABLE)} ({names})")
        connection.executemany(f"INSERT INTO {_quoted(TABLE)} VALUES ({marks})", rows)
        return connection.execute(query).fetchall()


def spark_rows(spark, query, table):
    with tempfile.TemporaryDirectory() as folder:
        numbered = table.rename_columns([f"c{place}" for place in range(table.num_columns)])
        pq.write_table(numbered, f"{folder}/rows.parquet", coerce_timestamps="us")
        frame = spark.read.parquet(f"{folder}/rows.parquet").toDF(*table.column_names)
        frame.createOrReplaceTempView(f"`{TABLE}`")
        return list(map(tuple, spark.sql(query).collect()))


def postgres_rows(connection, query, table):
    def typed(field):
        kind = POSTGRES_TYPES.get(str(field.type), "TEXT")
        if pa.types.is_timestamp(field.type):
            kind = "TIMESTAMPTZ" if field.type.tz else "TIMESTAMP"
        return f"{_quoted(field.name)} {kind}"

    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute("SET TimeZone = 'Asia/Kathmandu'")
        cursor.execute(f"CREATE TABLE {_quoted(TABLE)} ({', '.join(map(typed, table.schema))})")
        with cursor.copy(f"COPY {_quoted(TABLE)} FROM STDIN") as copy:
            for row in _rows(table):
                copy.write_row(row)
        return cursor.execute(query).fetchall()


def postgres_programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


@contextmanager
def postgres_server():
    """A new one, which listens only on a socket in its own folder. It refuses to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [postgres_programs() / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-o", f"-F -h '' -k {folder} -p 5432", "-l", f"{folder}/log", "start")
        try:
            with psycopg.connect(
                host=folder, port=5432, user="tests", dbname="postgres", autocommit=True
            ) as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def by_onnx(model, table):
    proto, feed = model.to_onnx(), {}
    onnx.checker.check_model(proto, full_check=True)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    for each in session.get_inputs():
        column = table[each.name]
        if each.type == "tensor(string)":
            column = column.cast(pa.string()).fill_null("")
        elif pa.types.is_temporal(column.type):
            column = (
                column if pa.types.is_timestamp(column.type) else column.cast(pa.timestamp("s"))
            )
            ticks = column.cast(pa.timestamp("us", column.type.tz)).cast(pa.int64())
            column = pc.divide(ticks.cast(pa.float64(), safe=False), 1e6)
        else:
            column = column.cast(pa.float64())
        feed[each.name] = column.to_numpy().reshape(-1, 1)
    labels, chances = session.run(["label", "probabilities"], feed)
    if labels.ndim == 2:
        return ["|".join(map(str, model.classes_[row == 1])) for row in labels], chances
    return labels.tolist(), chances
