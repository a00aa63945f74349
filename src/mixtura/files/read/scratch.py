"""A temporary folder for copies of the rows."""

import shutil
import weakref
from collections.abc import Callable
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir


class Scratch:
    """The folder is made when it is first needed, and deleted by `close` or with this object."""

    def __init__(self) -> None:
        self._path = Path(gettempdir(), f"mixtura-{token_hex(8)}").absolute()
        self.close = weakref.finalize(self, shutil.rmtree, self._path, ignore_errors=True)

    @property
    def free_bytes(self) -> int:
        return shutil.disk_usage(self._path.parent).free

    def new_file(self) -> Path:
        return self._path / token_hex(6)

    def append(self, path: Path, data: bytes | memoryview) -> None:
        try:
            self._path.mkdir(0o700, exist_ok=True)
            with path.open("ab") as file:
                file.write(data)
        except OSError as error:
            raise OSError(
                f"Cannot keep a copy of the rows in {self._path} ({error.strerror}); free some "
                "space, or name a larger folder in the environment variable TMPDIR."
            ) from None

    def copy(self, read: Callable[[int], bytes]) -> Path:
        self.append(path := self.new_file(), b"")
        while data := read(2**20):
            self.append(path, data)
        return path
