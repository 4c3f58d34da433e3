"""Running a binary's CPU checks on paper, for many CPUs at once.

`processors` lists the CPUs and `values` holds a number for each of them. `instructions` and
`vectors` act on a `state`, `interpreter` follows one function's branches, and `evaluator` decides
which functions to evaluate. `calls` follows their calls or passes over them, `variables` supplies
what is in memory, and `library` what imports return.
"""
