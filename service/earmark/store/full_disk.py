"""What the sender of an upload is told when the disk is full."""

UPLOAD_NOT_KEPT = (
    "The server's disk is full, so this upload was not kept. Earlier work is safe. "
    "Free some space or wait for running batches to end, then send it again."
)
