"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mixtura.files.write.kinds import Kind, holds


@contextmanager
def replacing(target: Path, kind: Kind) -> Iterator[Path]:
    """A draft beside `target` that takes its place if the block succeeds, and is removed if not.

    The draft is created at once, so a path that cannot be written fails before any work is done.
    An existing file is replaced only if it is of the same `kind`.
    """
    final = Path(os.path.realpath(target))  # write through a link, as opening it would
    draft = final.with_name(f".mixtura-{secrets.token_hex(6)}.part")
    try:
        if final.exists() and not final.is_file():
            raise _unwritable(target, "it is a folder or a device")
        if final.exists() and not os.access(final, os.W_OK):
            raise _unwritable(target, "it is read-only")
        if final.exists() and not holds(final, kind):
            raise ValueError(
                f"{target} exists and is not a {kind} from mixtura, so it is left as it is; give "
                f"the {kind} a name of its own, or delete that file first."
            )
        draft.touch(exist_ok=False)
    except FileNotFoundError:
        raise _unwritable(target, "its folder does not exist") from None
    except OSError as error:
        raise _unwritable(target, str(error.strerror)) from None
    try:
        if final.exists():
            shutil.copymode(final, draft)
        with writing(target):
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Name `target` in the system's errors, which name its draft or nothing."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # not the system's, and already explained
            raise
        cause = os.strerror(error.errno)
        raise OSError(
            f"Cannot write {target} ({cause}); free space or choose another path."
        ) from None


def _unwritable(target: Path, cause: str) -> ValueError:
    return ValueError(f"Cannot write {target} ({cause}); choose another path.")
