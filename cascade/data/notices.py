"""Warnings about inputs, folded so that a thousand bad lines do not fill the screen."""

from collections import Counter

from cascade.progress import Event, Note, Progress, Warn

SHOWN_OF_A_KIND = 3


class Notices:
    """Passes on the first few warnings of each kind, and counts the rest."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.skipped: Counter[str] = Counter()  # kind -> items left out
        self._seen: Counter[str] = Counter()
        self._said: set[Event | str] = set()

    def warn(self, kind: str, text: str) -> None:
        """`kind` is a plural that can follow a number: "unreadable images"."""
        self._seen[kind] += 1
        if self._seen[kind] <= SHOWN_OF_A_KIND:
            self.progress(Warn(text))

    def alert(self, text: str) -> None:
        """A warning that does not come in numbers."""
        self.progress(Warn(text))

    def skip(self, kind: str, text: str) -> None:
        self.skipped[kind] += 1
        self.warn(kind, f"{text} Skipped.")

    def note_once(self, kind: str, text: str) -> None:
        if kind not in self._said:
            self._said.add(kind)
            self.progress(Note(text))

    def folding(self, kind: str) -> Progress:
        """A callback for a reader that is called for many files. It says each note only once."""

        def relay(event: Event) -> None:
            if isinstance(event, Warn):
                self.warn(kind, event.text)
            elif event not in self._said:
                self._said.add(event)
                self.progress(event)

        return relay

    def fold(self) -> None:
        """Say how many warnings were held back since the last call."""
        for kind, n in self._seen.items():
            if n > SHOWN_OF_A_KIND:
                self.progress(Warn(f"... and {n - SHOWN_OF_A_KIND:,} more {kind} ({n:,} in all)."))
        self._seen.clear()
