"""Runs `cascade` in a process of its own, with short rounds of learning.

The imports would take most of a test's time, so on Linux the process is forked from one that has
done them.
"""

import multiprocessing
import os
import runpy
import sys

PROCESSES = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
PROCESSES.set_forkserver_preload(
    ["pytest", "cascade.cli.main", "cascade.labelling.server", "cascade.labelling.sources"]
)
STEPS = 60


def _run(args, folder, output):
    import cascade
    from cascade.labelling import rounds

    rounds.PROPOSER_STEPS = rounds.REFINER_STEPS = STEPS
    cascade.set_num_threads(1)
    os.chdir(folder)
    sys.stdout = os.fdopen(output.fileno(), "w", closefd=False)
    sys.argv = ["cascade", *args]
    runpy.run_module("cascade", run_name="__main__")


class Command:
    """It has the methods of `subprocess.Popen` that the tests use."""

    def __init__(self, args, folder):
        reading, writing = PROCESSES.Pipe(duplex=False)
        with reading, writing:
            self._process = PROCESSES.Process(target=_run, args=(args, folder, writing))
            self._process.start()
            self.output = os.fdopen(os.dup(reading.fileno()))
        self.kill = self._process.kill

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def wait(self):
        self._process.join()
        return self._process.exitcode
