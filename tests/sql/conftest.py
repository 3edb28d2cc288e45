"""Real databases. Each is a function from a frame, its table name and a query to the header and rows."""

import csv
import io
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import pytest


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def on_sqlite(frame, table, query):
    frame = frame.cast({pl.Date: pl.String, pl.Datetime: pl.String})
    rows = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in row] for row in frame.rows()]
    columns = [f"{quoted(name)} {'TEXT' * (dtype == pl.String)}" for name, dtype in frame.schema.items()]
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(columns)})")
    database.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * frame.width)})", rows)
    cursor = database.execute(query)
    result = [column[0] for column in cursor.description], cursor.fetchall()
    database.close()
    return result


def on_duckdb(frame, table, query):
    with duckdb.connect() as database:
        database.register("given", frame.to_arrow())
        database.execute(f"CREATE TABLE {quoted(table)} AS FROM given")
        database.execute(query)
        return [column[0] for column in database.description], database.fetchall()


POSTGRES_TYPES = {
    pl.Float64: "double precision",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.List: "double precision[]",
}


@pytest.fixture(scope="session")
def on_postgres():
    """A server of its own, reached only through a socket in a temporary folder."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    programs = Path(initdb).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments, script=None):
            command = [programs / program, *arguments]
            done = subprocess.run(command, input=script, user=user, cwd=folder, capture_output=True, encoding="utf-8")
            assert done.returncode == 0, done.stderr
            return done.stdout

        def run_query(frame, table, query):
            types = [POSTGRES_TYPES.get(dtype.base_type(), "text") for dtype in frame.dtypes]
            columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(frame.columns, types, strict=True))
            arrays = [
                pl.format("{{{}}}", pl.col(c.name).cast(pl.List(pl.String)).list.join(",")).alias(c.name)
                for c in frame
                if c.dtype == pl.List
            ]
            script = (
                f"CREATE TEMPORARY TABLE {quoted(table)} ({columns}); COPY {quoted(table)} FROM STDIN (FORMAT csv);\n"
                f"{frame.with_columns(arrays).write_csv(include_header=False)}\\.\n{query};"
            )
            options = "-X", "-q", "--csv", "-v", "ON_ERROR_STOP=1", "-h", folder, "-p", "5432", "-U", "test", "postgres"
            header, *rows = csv.reader(io.StringIO(run("psql", *options, script=script)))
            return header, [[cell or None for cell in row] for row in rows]

        run("initdb", "-D", "data", "-U", "test", "-E", "UTF8", "--locale=C", "--auth=trust", "--no-sync")
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"-k {folder} -p 5432 -h '' -F")
        try:
            yield run_query
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def dialect(request):
    return request.param


@pytest.fixture
def database(request, dialect):
    return {"sqlite": on_sqlite, "duckdb": on_duckdb}.get(dialect) or request.getfixturevalue("on_postgres")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
