"""Every failure that a user can cause or mend. Messages name the cause and the remedy."""

import errno
from enum import Enum, auto

# How the system says that there is no room.
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Blame(Enum):
    """Whose fault a failure is. Commands, the index and batches all go by it."""

    INPUT = auto()  # the file or what was asked of it: it fails, and the others go on
    ACCESS = auto()  # this file is out of reach for now: a command names it, and an item waits
    MACHINE = auto()  # no file's: a command ends, and an item waits


class EarmarkError(Exception):
    """The root of Earmark's errors. `code` is stable; the message is for people."""

    code = "error"
    blame = Blame.INPUT
    tries = 1  # how often in a row it must happen before a file is failed with it


class NotAudioError(EarmarkError):
    """The file is no audio or video format that Earmark reads, or it has no sound track."""

    code = "not_audio"


class UndecodableError(EarmarkError):
    """The file has a sound track, but no sound came out of it."""

    code = "undecodable"


class InvalidOptionError(EarmarkError):
    """An option or setting is malformed, or does not fit this file or bundle."""

    code = "invalid_option"


class TooLongError(EarmarkError):
    """The recording lasts longer than the limit."""

    code = "too_long"


class UnreadableFileError(EarmarkError):
    """The operating system would not open or read the file. Its content may be fine."""

    code = "unreadable_file"
    blame = Blame.ACCESS


class SourceUnavailableError(EarmarkError):
    """A recording's audio is gone, has changed, or was never kept."""

    code = "source_unavailable"


class BundleError(EarmarkError):
    """The model bundle is missing, damaged or made for another version."""

    code = "bad_bundle"
    blame = Blame.MACHINE


class DecoderFailedError(EarmarkError):
    """The process that analysed the file crashed, or stopped making progress."""

    code = "decoder_failed"
    tries = 3  # one crash or stall may be the machine's


class ProcessError(EarmarkError):
    """The machine could not start or sustain an analysis. The file is not at fault."""

    code = "process_unavailable"
    blame = Blame.MACHINE


class TooLargeError(EarmarkError):
    """An upload has more bytes or files than the limit."""

    code = "too_large"


class NotFoundError(EarmarkError):
    """No such batch or item, as far as this key can see."""

    code = "not_found"


class KeyReusedError(EarmarkError):
    """An `Idempotency-Key` came again with other content."""

    code = "idempotency_key_reused"


class DiskFullError(EarmarkError):
    """There is no room to keep an upload, or to write a cut."""

    code = "disk_full"
    blame = Blame.MACHINE


class StoreError(EarmarkError):
    """The batch database or the audio storage cannot be used."""

    code = "store_unavailable"
    blame = Blame.MACHINE
