"""`isaforge audit --run`: trying packages as a CPU, to settle what their machine code left open.

`environments` installs them in a scratch folder, `targets` picks what to import and start, and
`settling` weighs the outcomes against the audit.
"""
