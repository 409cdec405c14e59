"""Finished runs, one JSON line each, so that an interrupted experiment resumes."""

import json
import time
from collections.abc import Callable
from pathlib import Path


class Runs:
    """The results of one experiment, keyed by the settings of each run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        text = path.read_text() if path.exists() else ""
        # An interruption can leave half a line.
        lines = [line for line in text.splitlines() if line.endswith("}}")]
        self.separator = "" if not text or text.endswith("\n") else "\n"
        self.done = {_name(run["key"]): run for run in map(json.loads, lines)}

    def get(self, compute: Callable[[], dict], **key: object) -> dict:
        """The saved result for ``key``, or else that of ``compute``, which is then saved."""
        if _name(key) not in self.done:
            start = time.process_time()
            run = {"key": key, "result": compute() | {"cpu_s": time.process_time() - start}}
            with self.path.open("a") as file:
                file.write(self.separator + json.dumps(run) + "\n")
            self.separator, self.done[_name(key)] = "", run
        return self.done[_name(key)]["result"]


def _name(key: dict) -> str:
    return json.dumps(key, sort_keys=True)
