"""The page on operating runs from top to bottom, on real Kafka, and prints what it shows."""

import re
import shlex
from contextlib import ExitStack
from pathlib import Path

from tests.support.processes import Forked
from tests.support.rig import wait_for

PAGE = Path(__file__).parents[2] / "docs/operating.md"
INCIDENT = re.compile(r"incident (\w{12})\b")


def pattern(shown):
    """Figures and spacing may differ, and `...` stands for anything."""
    text = re.sub(r"(?<![\w-])\d[\d.,:-]*\d", "\0", shown)
    words = (re.escape(word).replace("\0", r"[\d.,:-]+") for word in text.split())
    return r"\s+".join(words).replace(r"\.\.\.", ".*")


def test_the_walkthrough(broker, topic, console, monkeypatch):
    page = PAGE.read_text().replace("localhost:9092", broker.address).replace("servers", topic)
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    (_, config), (_, script), *sessions = blocks
    monkeypatch.chdir(console.folder)
    Path(f"{topic}.toml").write_text(config + '[http]\nlisten = "127.0.0.1:0"\n')
    exec(script, {})
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(text for _, text in sessions), re.M)
    assert len(steps) == page.count("\n$ ")
    shown_id = real_id = INCIDENT.search(page)[1]
    with ExitStack() as running:
        for line, shown in steps:
            program, *arguments = shlex.split(line.replace(shown_id, real_id))
            if program == "export":
                for setting in arguments:
                    monkeypatch.setenv(*setting.split("="))
            elif arguments[-1] == "&":
                (log := console.folder / "log").touch()
                worker = Forked(["run", str(Path(arguments[1]).resolve())], log)
                running.callback(worker.wait)
                running.callback(worker.terminate)
                wait_for(lambda: "took partitions" in log.read_text())
            else:
                redirected = ">" in arguments
                status, out, err = console.run(*arguments[: -2 if redirected else None])
                assert bool(status) == shown.startswith("error:"), (line, err)
                assert out or not redirected
                if shown_id in shown and (found := INCIDENT.search(out)):
                    real_id = found[1]
                expected = pattern(shown.replace(shown_id, "..."))
                assert re.search(expected, out + err, re.DOTALL), (line, out, err)
