"""The three SQL engines, each as a function from a query and a frame to the rows it returns."""

import datetime as dt
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pytest

POSTGRES_TYPES = {
    pl.Float64: "double precision",
    pl.Float32: "real",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.String: "text",
    pl.Date: "date",
    pl.Datetime: "timestamp",
    pl.Time: "time",
    pl.Duration: "interval",
}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _for_sqlite(cell):
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds()
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else cell


def run_sqlite(query, frame, table="data"):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(
            f"CREATE TABLE {_quoted(table)} ({', '.join(map(_quoted, frame.columns))})"
        )
        database.executemany(
            f"INSERT INTO {_quoted(table)} VALUES ({', '.join('?' * frame.width)})",
            [list(map(_for_sqlite, row)) for row in frame.rows()],
        )
        return database.execute(query).fetchall()


@pytest.fixture(scope="session")
def run_duckdb():
    settings = {"threads": 1, "autoinstall_known_extensions": False}
    with duckdb.connect(config=settings) as database:

        def run(query, frame, table="data"):
            database.register("given", frame.to_arrow())
            database.execute(f"CREATE OR REPLACE TABLE {_quoted(table)} AS SELECT * FROM given")
            return database.execute(query).fetchall()

        yield run


@pytest.fixture(scope="session")
def postgres_socket(program_absent):
    """A server of the tests' own, in a temporary folder, that listens only on a socket there."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not any(found):
        program_absent("PostgreSQL")
    programs = Path(next(filter(None, found))).parent
    user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="masame-") as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-c listen_addresses='' -k {folder} -c fsync=off"
        call("pg_ctl", "-o", options, "-l", f"{folder}/log", "--wait", "start")
        try:
            yield folder
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def run_postgres(postgres_socket):
    with psycopg.connect(host=postgres_socket, user="tests", dbname="postgres") as database:

        def run(query, frame, table="data"):
            columns = ", ".join(
                f"{_quoted(name)} {POSTGRES_TYPES[dtype.base_type()]}"
                + ("tz" if getattr(dtype, "time_zone", None) else "")
                for name, dtype in frame.schema.items()
            )
            with database.transaction(force_rollback=True), database.cursor() as cursor:
                cursor.execute(f"CREATE TABLE {_quoted(table)} ({columns})")
                with cursor.copy(f"COPY {_quoted(table)} FROM STDIN") as copy:
                    for row in frame.rows():
                        copy.write_row(row)
                return cursor.execute(query).fetchall()

        yield run


@pytest.fixture(scope="session", params=["sqlite", "duckdb", "postgres"])
def dialect(request):
    return request.param


@pytest.fixture(scope="session")
def run_sql(request, dialect):
    return run_sqlite if dialect == "sqlite" else request.getfixturevalue(f"run_{dialect}")
