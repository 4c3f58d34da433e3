"""Finding an artifact's binaries and having each analysed: the workers and the cache."""
