"""Choosing the newest versions and builds with which a whole environment runs on given CPUs."""
