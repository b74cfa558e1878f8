"""File locks, which are released when their process ends. Some file systems have none."""

import enum
import errno
import time
from typing import IO

import portalocker

_UNSUPPORTED = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.EINVAL}
_PAUSE = 0.05


class Lock(enum.Enum):
    """The outcome of trying to lock a file."""

    TAKEN = enum.auto()
    BUSY = enum.auto()
    UNSUPPORTED = enum.auto()  # As on some clusters' file systems.


def try_lock(file: IO[bytes], *, is_shared: bool = False) -> Lock:
    kind = portalocker.LOCK_SH if is_shared else portalocker.LOCK_EX
    try:
        portalocker.lock(file, kind | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        return Lock.BUSY
    except portalocker.LockException as error:
        cause = error.__cause__
        if getattr(cause, "errno", None) in _UNSUPPORTED:
            return Lock.UNSUPPORTED
        raise OSError(f"Cannot lock {file.name}: {cause or error}") from error
    return Lock.TAKEN


def wait_for_lock(file: IO[bytes], *, is_shared: bool = False) -> Lock:
    """Block until the file is locked, or turns out not to support locks.

    It polls, because Windows gives up a blocking wait after ten seconds.
    """
    while (lock := try_lock(file, is_shared=is_shared)) is Lock.BUSY:
        time.sleep(_PAUSE)
    return lock
