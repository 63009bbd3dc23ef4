"""`cascade info --check`: every check on every GPU, as a table for a bug report."""

import platform
import time

import click

from cascade.backends import open_backend
from cascade.backends.cuda import device as cuda_device
from cascade.backends.protocol import DeviceError
from cascade.backends.trial import try_out
from cascade.detection.trial import ALL_CHECKS
from cascade.errors import CascadeError


def check_gpus() -> None:
    click.echo(f"\nPython {platform.python_version()} on {platform.platform()}")
    try:
        gpus = cuda_device.names()
    except CascadeError:
        click.echo(
            "There is no GPU to check, for the reason above. Every command runs on the CPU, with "
            "the same results."
        )
        return
    width, failed = max(len(check.name) for check in ALL_CHECKS), []
    click.echo(f"\n{'Device':8}  {'Check':{width}}  {'ms':>6}  Result")
    for gpu in gpus:
        for check in ALL_CHECKS:
            began, result = time.perf_counter(), "same as the CPU"
            try:
                try_out(open_backend(gpu, 1), [check])
            except DeviceError as error:
                result = f"FAILED: {error.cause}"
                failed.append(gpu)
            milliseconds = (time.perf_counter() - began) * 1000
            click.echo(f"{gpu:8}  {check.name:{width}}  {milliseconds:6.0f}  {result}")
    if failed:
        raise CascadeError(
            f"{', '.join(dict.fromkeys(failed))} failed a check. --device auto leaves such work to "
            "the CPU. Avoid --device cuda, and please send this output with a bug report."
        )
