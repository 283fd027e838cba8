"""Starts the processes of one job on loopback, each of which runs a function of host_jobs.py."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pumice
from support import ROOT

STANDIN = Path(pumice.library_path()).parents[1] / "tests/cuda_standin"
LONGEST_JOB = 180  # Seconds.
NO_GLOO = {"GLOO_SOCKET_IFNAME": "none-such"}


def on_standin(machine):
    """The variables of a process with two cards."""
    assert (STANDIN / "libcuda.so.1").exists(), "build the target cuda_standin first"
    return {
        "LD_LIBRARY_PATH": str(STANDIN),
        "JAX_PLATFORMS": "pumice_cuda,cpu",
        "PUMICE_VIRTUAL_DEVICES": "",
        "CUDA_STANDIN_CARDS": "90,90",
        "CUDA_STANDIN_MACHINE": str(machine),
    }


class Process(subprocess.Popen):
    """Its output and errors come as one text, which is printed too, for the check of the validation layer's reports."""

    def __init__(self, arguments, environment):
        command = [sys.executable, "-u", Path(__file__).with_name("host_jobs.py"), *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        super().__init__(command, env=environment, text=True, **pipes)
        self.output = ""

    def await_line(self, start):
        """Returns the rest of the next line that starts so."""
        for line in self.stdout:
            self.output += line
            if line.startswith(start):
                return line.removeprefix(start).strip()
        raise AssertionError(f"the process ended without printing {start!r}:\n{self.output}")

    def finish(self):
        self.output += self.stdout.read()
        return self.wait()


@contextlib.contextmanager
def job(function, variables, folder):
    """Yields a process for each set of variables. By default each has two virtual devices."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    shared |= {
        "PUMICE_VIRTUAL_DEVICES": "2",
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "TMPDIR": str(folder),
    }
    shared["PYTHONPATH"] += f"{os.pathsep}{ROOT / 'examples'}"
    processes = [Process([function, port, len(variables), k], shared | own) for k, own in enumerate(variables)]

    def kill_all():
        for process in processes:
            process.kill()

    watchdog = threading.Timer(LONGEST_JOB, kill_all)
    watchdog.start()
    try:
        yield processes
    finally:
        watchdog.cancel()
        kill_all()
        for process in processes:
            with process:
                process.finish()
                print(process.output)
