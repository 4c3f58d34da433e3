"""The spec: its model, its reader, and detecting one from a project."""
