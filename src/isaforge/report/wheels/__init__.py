"""The reports of `isaforge wheel`."""
