"""Runs a command in this process's console, and prints its exit status and the screen as JSON.

    python console.py KEY PATTERN COMMAND...

Unless KEY is empty, it is pressed once the screen matches PATTERN. It is a name in `signal`.
"""

import ctypes
import json
import msvcrt
import os
import re
import signal
import subprocess
import sys
import time
from ctypes import wintypes

COLUMNS, ROWS = 60, 200
kernel = ctypes.windll.kernel32


def screen_of(handle):
    """Its rows in one string. Those that are full go on in the next."""
    text, n_read = ctypes.create_unicode_buffer(COLUMNS * ROWS), wintypes.DWORD()
    assert kernel.ReadConsoleOutputCharacterW(handle, text, len(text), 0, ctypes.byref(n_read))
    rows = (text[start : start + COLUMNS] for start in range(0, n_read.value, COLUMNS))
    return "".join(row.rstrip() + "\n" if row.endswith("  ") else row for row in rows)


key, pattern, *command = sys.argv[1:]
console = os.open("CONOUT$", os.O_RDWR)
handle = wintypes.HANDLE(msvcrt.get_osfhandle(console))
kernel.SetConsoleWindowInfo(handle, True, ctypes.byref(wintypes.SMALL_RECT(0, 0, COLUMNS - 1, 9)))
assert kernel.SetConsoleScreenBufferSize(handle, COLUMNS | ROWS << 16)
kernel.SetConsoleCtrlHandler(None, False)  # a background job ignores Ctrl-C, and passes that on
for number in signal.SIGINT, signal.SIGBREAK:
    signal.signal(number, lambda *_: None)  # every process of a console gets its keys

with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=console, stderr=console) as process:
    if key:
        while process.poll() is None and not re.search(pattern, screen_of(handle)):
            time.sleep(0.02)
        assert kernel.GenerateConsoleCtrlEvent(getattr(signal, key), 0)
print(json.dumps({"status": process.returncode, "screen": screen_of(handle)}))
