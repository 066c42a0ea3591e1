"""The real `optimist serve`, as a subprocess on loopback."""

import os
import socket
import subprocess
import sys
import time
from tempfile import TemporaryFile

import httpx


class Server:
    """`setup_code` runs in the subprocess before the command, to patch a timeout or add a fault."""

    def __init__(self, store, *options, setup_code="", **environment):
        self._log_file = TemporaryFile("a+")  # noqa: SIM115 (closed in __exit__)
        script = f"{setup_code}\nimport runpy; runpy.run_module('optimist', run_name='__main__')"
        self.process = subprocess.Popen(
            [sys.executable, "-c", script, "serve", "--store", store, "--port", "0", *options],
            stdout=self._log_file,
            stderr=self._log_file,
            env=os.environ | environment,
        )
        while "\n" not in self.log:
            assert self.process.poll() is None, self.log
            time.sleep(0.02)
        self.url = self.log.splitlines()[0].split()[-1]
        self.client = httpx.Client(base_url=self.url, timeout=30, trust_env=False)

    @property
    def log(self):
        return os.pread(self._log_file.fileno(), 1 << 20, 0).decode()

    def connect_socket(self):
        return socket.create_connection(("127.0.0.1", self.client.base_url.port), timeout=30)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.close()
        self.process.terminate()
        self.process.wait()
        log = self.log
        self._log_file.close()
        assert "Traceback" not in log, log
