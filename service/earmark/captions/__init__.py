"""Cues such as `[music]`, merged into a user's subtitles for those who cannot hear the sound."""
