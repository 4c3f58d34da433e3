"""The spec, and the pipeline that turns it into a channel and wheels."""
