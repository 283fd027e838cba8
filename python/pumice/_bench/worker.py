"""A process for each device, so that a crash, a hang or a lost device costs one case on one device and no more."""

import contextlib
import multiprocessing
import os
import signal
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from pumice._bench.results import IREE


class WorkerError(Exception):
    pass


def _open_session(platform: str, index: int) -> Any:
    """Imports late: JAX reads its variables on import, and IREE may not be installed."""
    if platform == IREE:
        from pumice._bench.iree_session import IreeSession

        return IreeSession(index)
    from pumice._bench.session import Session

    return Session(index)


def _serve(connection: Connection, platform: str, index: int, variables: dict[str, str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process.
    os.setpgid(0, 0)  # So that a compiler which it has started ends with it.
    os.environ.update(variables)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The platforms share a card.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    session = None
    while True:
        try:
            method, args = connection.recv()
        except (EOFError, OSError):
            return
        try:
            session = session or _open_session(platform, index)
            connection.send((getattr(session, method)(*args), None))
        except Exception as error:
            lines = str(error).splitlines()
            connection.send((None, lines[0] if lines else "JAX finds no device"))


class Worker:
    """Calls the methods of a `Session`. After a failure the process is ended, and the next call starts another."""

    def __init__(self, platform: str, index: int, scratch: Path, timeout: float) -> None:
        self.platform, self.index = platform, index
        self.name = f"{platform}:{index}" if index else platform
        self._scratch, self._timeout = scratch, timeout
        self._process: BaseProcess | None = None

    def send(self, method: str, *args: Any) -> None:
        if not self._process:
            self._start()
        self._signal(signal.SIGCONT)
        try:
            self._connection.send((method, args))
        except OSError:
            self._connection.close()  # `receive` reports how the process ended.

    def receive(self) -> Any:
        assert self._process
        try:
            if self._connection.poll(self._timeout):
                value, problem = self._connection.recv()
            else:
                problem = f"no answer in {self._timeout:g} s"
        except (EOFError, OSError):
            self._process.join(self._timeout)
            code = self._process.exitcode or 0
            problem = f"its process ended: {signal.strsignal(-code) if code < 0 else f'status {code}'}"
        if problem:
            self.stop()
            raise WorkerError(problem)
        self._signal(signal.SIGSTOP)  # IREE's runtime keeps the cores busy even between its calls.
        return value

    def call(self, method: str, *args: Any) -> Any:
        self.send(method, *args)
        return self.receive()

    def stop(self) -> None:
        if self._process:
            self._signal(signal.SIGKILL)
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None

    def _signal(self, number: signal.Signals) -> None:
        if self._process and self._process.pid:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _start(self) -> None:
        # Pumice and the drivers keep compiled kernels under XDG_CACHE_HOME. With it empty, compile times are whole.
        variables = {
            "JAX_PLATFORMS": "cpu" if self.platform == IREE else self.platform,
            "XDG_CACHE_HOME": str(self._scratch / self.name),
            "JAX_ENABLE_COMPILATION_CACHE": "0",
        }
        context = multiprocessing.get_context("spawn")
        self._connection, other_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(other_end, self.platform, self.index, variables), daemon=True
        )
        self._process.start()
        other_end.close()
