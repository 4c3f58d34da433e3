"""Learning from a project's own files what its spec should say."""
