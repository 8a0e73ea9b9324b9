"""Bytes of any common audio or video file in, blocks of 16 kHz mono float32 out."""

from earmark.audio.recording import Recording, read_samples

__all__ = ["Recording", "read_samples"]
