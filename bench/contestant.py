"""A process that speaks the protocol of subject.h."""

import json
import math
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Problem = dict[str, Any]  # a line of `te-bench --describe`

HERE = Path(__file__).resolve().parent
BATCHES = 3  # timed in each turn, after one that warms the caches
LONGEST_SPIN = 1.0  # seconds


class FailureError(Exception):
    """A contestant gave a wrong result, or none."""


@dataclass(eq=False)
class Contestant:
    name: str
    command: list[str]
    variables: dict[str, str]
    timeout: float  # for one answer
    wants_json: bool = False
    description: str = ""
    steps: int = 1
    process: "subprocess.Popen[str] | None" = None

    def start(self) -> None:
        try:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=HERE, env=self.variables
            )
        except OSError as error:
            raise FailureError(str(error)) from error
        self.description = self.answer()

    def stop(self) -> None:
        """End the process by ending its requests. The next load starts another."""
        if process := self.process:
            self.process = None
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=self.timeout)
            process.kill()

    def answer(self) -> str:
        assert self.process and self.process.stdout
        watchdog = threading.Timer(self.timeout, self.process.kill)
        watchdog.start()
        try:
            line: str = self.process.stdout.readline().strip()
            is_late = watchdog.finished.is_set()
        finally:
            watchdog.cancel()
        if not line:
            self.stop()
            raise FailureError(f"no answer in {self.timeout:g} s" if is_late else "it died")
        return line

    def ask(self, request: str) -> float | None:
        """Return the number in the answer, or None if the request was skipped."""
        assert self.process
        with suppress(BrokenPipeError):
            print(request, file=self.process.stdin, flush=True)
        verdict, _, rest = self.answer().partition(" ")
        if verdict in ("ok", "skip"):
            return float(rest) if verdict == "ok" else None
        if not rest.startswith("wrong"):
            self.stop()  # an error may have left its device unusable
        raise FailureError(rest)

    def load(self, problem: Problem) -> float | None:
        if not self.process:
            self.start()
        self.steps = 1
        return self.ask(f"load {json.dumps(problem) if self.wants_json else problem['name']}")

    def is_busy(self) -> bool:
        stats = Path(f"/proc/{self.process.pid}/task").glob("*/stat") if self.process else ()
        with suppress(OSError):  # a thread has just ended
            return any(stat.read_text().rpartition(")")[2].split()[0] == "R" for stat in stats)
        return True

    def settle(self) -> None:
        """Wait until its threads sleep. They spin after their last task, OpenBLAS's for a tenth of a second."""
        end = time.monotonic() + LONGEST_SPIN
        while self.is_busy() and time.monotonic() < end:
            time.sleep(0.002)

    def batch(self) -> float:
        seconds = self.ask(f"run {self.steps}")
        assert seconds is not None
        return seconds

    def turn(self, batch_seconds: float, warm_up: float) -> list[float]:
        """Warm up while fitting the batch to its time, then return the seconds per step of a few batches."""
        end = time.monotonic() + warm_up
        while (seconds := self.batch()) < batch_seconds * 0.7 or time.monotonic() < end:
            self.steps = math.ceil(self.steps * min(batch_seconds / seconds, 10))
        return [self.batch() / self.steps for _ in range(BATCHES)]
