"""The report of `isaforge audit`."""
