"""Network addresses, which are shown as scheme, host and port alone.

Cameras and services take passwords, tokens and keys in the login, in the path and in the query,
so none of these is ever printed or put into a file's name.
"""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+"
_HOST = re.compile(r"(?:[\w-]+(?:\.[\w-]+)*\.?|\[[\da-fA-F:.]+\])(?::\d{1,5})?")
_NUMERIC_HOST = re.compile(r"(?:\d+(?:\.\d+){3}|\[[\da-fA-F:.]+\])(?::\d{1,5})?")
# `Path` turns the two slashes into one. What ends a sentence or a quotation is left alone.
_IN_TEXT = re.compile(
    r"(?i)\b(?P<scheme>(?:https?|rtsps?|rtmps?)(?=:[/\\])|[a-z][a-z0-9+]{1,15}(?=://))"
    r""":[/\\]{1,2}(?P<rest>\S*[^\s.,:;'")])"""
)


def is_address(name: str) -> bool:
    return re.match(f"{_SCHEME}://", name) is not None


def shown_address(address: str) -> str:
    """With *** for a host that cannot be told from a password."""
    scheme, rest = address.split("://", 1)
    authority, *path = re.split(r"[/\\?#]", rest, maxsplit=1)
    host = authority.rpartition("@")[2]
    # A later @ may end a password with a slash in it, and then this "host" is a part of the login.
    pattern = _NUMERIC_HOST if "@" in "".join(path) else _HOST
    return f"{scheme.lower()}://{host if pattern.fullmatch(host) else '***'}"


def without_secrets(message: str) -> str:
    """The message, with each address in it as `shown_address` gives it."""
    return _IN_TEXT.sub(lambda found: shown_address("://".join(found.groups())), message)
