"""The pipeline that turns a spec into tested conda packages and wheels."""
