"""Real `antiphon serve` processes and a real nginx, on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest

from tests.calls.carriers import AUTH_TOKEN, PUBLIC

KEY = "the-clusters-key"
PATIENCE_S = 60
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
_CONFIG = f"""
[store]
url = "{{store}}"
[flags]
holding_phrases = false
[telephony.twilio]
auth_token = "{AUTH_TOKEN}"
public_url = "{PUBLIC}"
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition):
    give_up_at = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.05)


def health(address):
    try:
        return httpx.get(f"http://{address}/healthz", trust_env=False, verify=False).json()["status"]
    except (httpx.TransportError, ValueError):
        return None


def configure(folder, store):
    (folder / "antiphon.toml").write_text(_CONFIG.format(store=store))


class Machine:
    """One `antiphon serve`, which can be started again on the same port."""

    def __init__(self, folder, *arguments, key=KEY):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = folder / f"{self.port}.log"
        self.process = None
        self._folder, self._arguments, self._key = folder, arguments, key

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        agent = Path(__file__).with_name("bank.py")
        command = [sys.executable, "-m", "antiphon", "serve", agent, f"--port={self.port}", *self._arguments]
        environment = os.environ | {"ANTIPHON_API_KEY": self._key, "ANTIPHON_DATA_DIR": str(self._folder)}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self._folder, env=environment, stdout=log, stderr=log, start_new_session=True
            )

    def wait_ready(self):
        wait_for(lambda: health(self.address) == "ready" or not self.running)
        assert self.running, self.log.read_text()

    def workers(self):
        return {child.pid for child in psutil.Process(self.process.pid).children()}

    def kill(self):
        if self.running:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Cluster:
    """Two machines behind the nginx configuration in deploy/. They share nothing but PostgreSQL."""

    def __init__(self, folder, postgres):
        self.folder, self.postgres = folder, postgres
        self.store = postgres.new_database()
        self.address = f"127.0.0.1:{free_port()}"
        self.machines = [Machine(folder), Machine(folder)]
        configure(folder, self.store)

    def heal(self):
        for machine in self.machines:
            if not machine.running:
                machine.start()
        for machine in self.machines:
            machine.wait_ready()

    def machine(self, pid):
        return next(machine for machine in self.machines if machine.process.pid == pid)

    def nginx_command(self):
        site = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
        for name, machine in zip(("server-a", "server-b"), self.machines, strict=True):
            site = site.replace(f"{name}:8000", machine.address)
        site = site.replace("listen 8080", f"listen {self.address}")
        paths = "".join(f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = "daemon off; master_process off; pid nginx.pid; events {}"
        (self.folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {paths}\n{site} }}")
        return [NGINX, "-p", self.folder, "-c", "nginx.conf", "-e", "nginx.log"]


@contextlib.contextmanager
def running_cluster(folder, postgres):
    if NGINX is None:
        pytest.skip("nginx is not installed")
    cluster = Cluster(folder, postgres)
    with subprocess.Popen(cluster.nginx_command()) as nginx:
        try:
            cluster.heal()
            wait_for(lambda: health(cluster.address) == "ready")
            yield cluster
        finally:
            nginx.terminate()
            for machine in cluster.machines:
                machine.kill()
