"""Plants two faults in each kernel of the host launcher, and prints what the trial makes of them.

Each fault gets a process of its own, since a GPU that has met a bad address stays broken.
"""

import json
import os
import signal
import sys

import host_launcher

from cascade.backends import open_backend
from cascade.backends.protocol import DeviceError
from cascade.backends.trial import try_out
from cascade.detection.trial import ALL_CHECKS

CAUGHT = 7
kernels = sys.modules["cascade._cuda"] = host_launcher.load(sys.argv[1])


def in_child(work):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.alarm(30)
    try:
        work()
    except DeviceError:
        os._exit(CAUGHT)
    os._exit(0)


def is_caught(kernel, flips, check):
    def work():
        host_launcher.counter(kernels, "faulty").value = kernel
        host_launcher.counter(kernels, "flips").value = flips
        try_out(open_backend("cuda:0", 1), [check])

    return in_child(work) == CAUGHT


launched = {}
for check in ALL_CHECKS:
    backend = open_backend("cuda:0", 1)
    host_launcher.launched(kernels)
    try_out(backend, [check])
    launched[check] = host_launcher.launched(kernels)
results = {}
for kernel, name in host_launcher.all_kernels(kernels).items():
    checks = [check for check in ALL_CHECKS if kernel in launched[check]]
    for flips, fault in enumerate(["does nothing", "flips bits"]):
        caught = any(is_caught(kernel, flips, check) for check in checks)
        results[f"{name} {fault}"] = "caught" if caught else "missed" if checks else "not launched"
print(json.dumps(results))
