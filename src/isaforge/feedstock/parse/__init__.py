"""Reading a feedstock as its maintainer wrote it, without running its Jinja."""
