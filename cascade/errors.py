"""What the library raises and warns with."""

from types import UnionType

from cascade.addresses import without_secrets


class CascadeError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the remedy."""

    def __init__(self, *args: object) -> None:
        # Whatever was taken for a file may be an address with a password.
        super().__init__(*(without_secrets(arg) if isinstance(arg, str) else arg for arg in args))


class OptionError(CascadeError):
    """An option that does not exist, or a value that it does not take."""


class WrongTypeError(CascadeError, TypeError):
    """An argument of a type that the function does not take."""


class TooManyHitsError(CascadeError):
    """So many windows of an image pass the cascade that they cannot be merged."""


class CascadeWarning(UserWarning):
    """Something was skipped or looks wrong, and the work goes on."""


def wrong_type(name: str, value: object, wanted: str) -> WrongTypeError:
    return WrongTypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def check_type(name: str, value: object, kind: type | UnionType, wanted: str) -> None:
    """Refuses an argument that is no instance of `kind`. `wanted` says that type in words."""
    if not isinstance(value, kind):
        raise wrong_type(name, value, wanted)
