"""The `streampca` command as an operator types it, run in this process against a rig's cluster."""

import json
import sys
from contextlib import nullcontext
from typing import NamedTuple

from streampca.cli import main

ANSWERED = {"accept", "export", "freeze", "rebaseline", "restore"}


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Console:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self._patch, self._capsys = folder, monkeypatch, capsys

    def attach(self, cluster):
        """Have the control commands use this cluster, whatever the config says."""
        self._patch.setattr(
            "streampca.cli.control.session.connect", lambda *_: nullcontext(cluster)
        )

    def run(self, *arguments):
        self._capsys.readouterr()
        self._patch.setattr(sys, "argv", ["streampca", *map(str, arguments)])
        try:
            main()
        except SystemExit as stopped:
            return Result(stopped.code, *self._capsys.readouterr())
        raise AssertionError("a command always exits")

    def ok(self, *arguments):
        """What a command that succeeds prints. It gives a slow machine's worker time to answer."""
        if arguments[0] in ANSWERED and "--wait" not in arguments:
            arguments += ("--wait", "120s")
        status, out, err = self.run(*arguments)
        assert status == 0, err
        return out + err

    def refused(self, *arguments):
        status, _, err = self.run(*arguments)
        assert status in (1, 2), err
        assert err.splitlines()[-1].startswith("error: ")
        return err

    def inspect(self, *arguments):
        return json.loads(self.ok("inspect", *arguments, "--json"))
