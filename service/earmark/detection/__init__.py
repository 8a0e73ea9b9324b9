"""The model bundle, and the pipeline that runs it over audio."""
