"""The Python end of recipe's bridge: JSON lines, with calls in both directions. docs/environments/python.md has the protocol."""

import base64
import faulthandler
import itertools
import json
import os
import queue
import signal
import sys
import threading
import time
import traceback

VERSION = 1


class InputError(Exception):
    """The user's set-up is wrong, so trying again is of no use: the run ends with this message."""


class HostError(Exception):
    """The host could not do what `Request.call` asked for."""


def _plain(value):
    if isinstance(value, (bytes, bytearray)):
        return base64.b64encode(value).decode("ascii")
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's arrays and scalars
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


def _end_group():
    """Ends this process and those it started."""
    if hasattr(os, "killpg") and os.getsid(0) == os.getpgrp():  # Not in a terminal's job: the host gave it a session.
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _fork_watchdog(grace):
    """A process, since no thread runs while C code holds the interpreter's lock."""
    host, worker = os.getppid(), os.getpid()
    if not hasattr(os, "fork") or os.fork():
        return
    try:
        os.closerange(0, 3)
        while os.getppid() == worker:
            os.kill(host, 0)
            time.sleep(0.5)
    except ProcessLookupError:
        deadline = time.monotonic() + grace
        while os.getppid() == worker and time.monotonic() < deadline:
            time.sleep(0.1)
    except PermissionError:  # The parent is another user's, so it cannot be watched.
        os._exit(0)
    _end_group()


class Request:
    """The host's call that is being answered."""

    def __init__(self, bridge, identifier):
        self._bridge, self._id = bridge, identifier

    def call(self, method, **params):
        """Calls the host back, and waits for its answer."""
        return self._bridge._call(self._id, method, params)


class Bridge:
    """Make it before importing anything that may print: it takes stdin and stdout for itself."""

    def __init__(self):
        self._grace = float(os.environ.get("RECIPE_BRIDGE_GRACE", "5"))
        _fork_watchdog(self._grace)
        # The descriptors themselves are moved, so C code and child processes cannot reach the protocol either.
        sys.stdout.flush()
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._writing = threading.Lock()
        self._ids = itertools.count(1)
        self._waiting = {}
        faulthandler.enable()
        if hasattr(faulthandler, "register"):
            faulthandler.register(signal.SIGUSR1)
        self._output.write(b"\n")  # Ends whatever a start-up script printed.
        self._send({"recipe_bridge": VERSION})

    def serve(self, methods, threaded=False, dispose=lambda: None):
        """Answers calls with `methods[name](request, **params)` until the host goes: in turn on this thread, or each on its own."""
        requests = queue.SimpleQueue()
        disposed = threading.Lock()

        def end():
            disposed.acquire()
            try:
                dispose()
            except Exception:
                traceback.print_exc()
            finally:
                _end_group()

        def read():
            try:
                for line in self._input:
                    message = json.loads(line)
                    if "method" in message:
                        requests.put(message)
                    else:
                        self._waiting.pop(message["id"]).put(message)
            finally:
                requests.put(None)
                threading.Timer(self._grace, _end_group).start()
                time.sleep(min(1, self._grace / 2))
                end()  # The main thread is stuck in a call, or it would have done so.

        threading.Thread(target=read, daemon=True).start()
        for message in iter(requests.get, None):
            if threaded:
                threading.Thread(target=self._answer, args=(methods, message), daemon=True).start()
            else:
                self._answer(methods, message)
        end()

    def _answer(self, methods, message):
        identifier = message["id"]
        try:
            result = methods[message["method"]](Request(self, identifier), **message["params"])
            self._send({"id": identifier, "result": result})
        except InputError as error:
            self._send({"id": identifier, "error": {"message": str(error), "input": True}})
        except Exception as error:
            trace = "".join(traceback.format_exception(type(error), error, error.__traceback__.tb_next))
            self._send({"id": identifier, "error": {"message": f"{type(error).__name__}: {error}", "traceback": trace}})

    def _call(self, within, method, params):
        identifier = next(self._ids)
        answer = self._waiting[identifier] = queue.SimpleQueue()
        self._send({"id": identifier, "within": within, "method": method, "params": params})
        message = answer.get()
        if "error" in message:
            raise HostError(message["error"]["message"])
        return message.get("result")

    def _send(self, message):
        line = json.dumps(message, default=_plain, allow_nan=False, separators=(",", ":")).encode("ascii") + b"\n"
        with self._writing:
            try:
                self._output.write(line)
                self._output.flush()
            except OSError:
                pass  # The host has gone, which the reader is about to find.
