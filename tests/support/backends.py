"""A real PostgreSQL and a real S3 server on loopback, where their programs are installed."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions
import psutil

from support.serving import eventually, free_port, need

S3_CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "tester",
    "AWS_SECRET_ACCESS_KEY": "tester",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._port = programs, folder, free_port()
        # PostgreSQL refuses to run as root.
        self._user = {"user": "postgres"} if os.geteuid() == 0 else {}
        if self._user:
            shutil.chown(folder, "postgres")
        self._run("initdb", "-D", folder, "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-sync")
        self._databases = 0

    def _run(self, program, *arguments):
        command = [self._programs / program, *map(str, arguments)]
        subprocess.run(
            command, check=True, stdout=subprocess.DEVNULL, cwd=self._folder, **self._user
        )

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "-D", self._folder, "-o", options, "-l", self._folder / "log", "start")

    def stop(self):
        self._run("pg_ctl", "-D", self._folder, "-m", "immediate", "stop")

    @contextmanager
    def frozen(self):
        first = psutil.Process(int((self._folder / "postmaster.pid").read_text().split()[0]))
        first.suspend()
        children = first.children()
        try:
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.suspend()
            yield
        finally:
            for process in (*children, first):
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    @contextmanager
    def behind_pgbouncer(self, url):
        """The same database, with another session for each transaction."""
        program = need(
            shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer"), "PgBouncer"
        )
        port, settings = free_port(), self._folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port} user=tester\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([program, "-q", settings], **self._user) as process:
            try:
                yield url.replace(f":{self._port}/", f":{port}/")
            finally:
                process.kill()

    def new_database(self):
        self._databases += 1
        name = f"earmark_{self._databases}"
        self._run("createdb", "-h", "127.0.0.1", "-p", self._port, "-U", "tester", name)
        return f"postgresql://tester@127.0.0.1:{self._port}/{name}"


@contextmanager
def running_postgres():
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
    )
    programs = Path(need(found, "PostgreSQL (pg_ctl)")).resolve().parent
    with tempfile.TemporaryDirectory() as folder:
        postgres = Postgres(programs, Path(folder))
        postgres.start()
        try:
            yield postgres
        finally:
            postgres.stop()


@contextmanager
def running_s3(folder):
    """A client, and the variables that lead Earmark to the bucket `audio`."""
    program = need(shutil.which("weed"), "SeaweedFS (weed)")
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [program, "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += [
        "-master.volumeSizeLimitMB=64",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, cwd=folder, env=os.environ | S3_CREDENTIALS
        )
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id="tester",
        aws_secret_access_key="tester",
        config=botocore.config.Config(retries={"max_attempts": 0}),
    )

    def bucket_made():
        assert process.poll() is None, (folder / "log").read_text()
        try:
            return client.create_bucket(Bucket="audio")
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            return False

    try:
        eventually(bucket_made)
        yield client, S3_CREDENTIALS | {"AWS_ENDPOINT_URL": endpoint}
    finally:
        process.kill()
        process.wait()
