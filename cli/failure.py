"""Turns the library's errors into a message and an exit status."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from typing import NoReturn

import click

from cascade.addresses import without_secrets
from cascade.errors import CascadeError, OptionError

BAD_INPUT, BAD_USAGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def _exit(status: int, message: str) -> NoReturn:
    with contextlib.suppress(OSError):  # the terminal may be gone
        click.echo(without_secrets(message), err=True)
    sys.exit(status)


def _is_closed_pipe(error: OSError) -> bool:
    """As in `cascade detect ... | head`. Windows calls that an invalid argument."""
    if os.name == "nt" and error.errno == errno.EINVAL and not error.filename:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


@contextlib.contextmanager
def exit_on_failure() -> Iterator[None]:
    try:
        yield
    except CascadeError as error:
        _exit(BAD_USAGE if isinstance(error, OptionError) else BAD_INPUT, f"Error: {error}")
    except click.UsageError as error:  # it may quote an argument
        raise click.UsageError(without_secrets(error.format_message()), error.ctx) from None
    except KeyboardInterrupt as interrupt:
        _exit(INTERRUPTED, " ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
    except MemoryError:
        _exit(BAD_INPUT, "Error: out of memory. Use a lower --memory or smaller images.")
    except OSError as error:
        if _is_closed_pipe(error):  # Python would flush into it again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(PIPE_CLOSED)
        where = f"{error.filename}: " if error.filename else ""
        _exit(BAD_INPUT, f"Error: {where}{error.strerror or error}. Check the path and the disk.")
