"""Telling the features that one binary requires from those that it dispatches on.

`program` holds the swept code, and `cpu_checks` finds where it asks about the CPU. `evaluation`
runs those checks on paper, `exposure` finds what can run whatever they say, and `rules` decides, by
the numbers in `thresholds`. `binary` puts it all together.
"""
