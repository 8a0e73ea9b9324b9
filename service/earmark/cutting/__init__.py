"""A recording and its segments in; new audio, video or an editor's timeline out."""
