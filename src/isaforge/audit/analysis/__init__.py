"""Telling the features that one binary requires from those that it dispatches on.

`program` holds the swept code, `checks` finds where it asks about the CPU, and `exposure` what can
run without such a check. `prevalence` and `direct_calls` weigh that code, and `rules` decides.
"""
