"""Two ways to run the `streampca` command as a process, with its standard error in a file."""

import multiprocessing
import os
import subprocess
import sys

from streampca.cli import main

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [__name__, "kafka", "confluent_kafka", "streampca.worker.http.server", "streampca.worker.loop"]
)


def start(arguments, log):
    """As a user would."""
    with log.open("w") as errors:
        return subprocess.Popen([sys.executable, "-m", "streampca", *arguments], stderr=errors)


class Forked:
    """Like `start`, but with the imports done once, which would be most of a chaos run's work."""

    def __init__(self, arguments, log):
        self._process = _SERVER.Process(target=_run, args=(arguments, log))
        self._process.start()
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()


def _run(arguments, log):
    os.dup2(os.open(log, os.O_WRONLY), 2)
    sys.argv[1:] = arguments
    main()
