"""Which of the binaries that are installed together get loaded, and which exports get called.

`builds` finds the builds that stand in for each other, `links` follows the dynamic loader,
`loading` decides what ordinary use loads, and `calls` which exports it comes to.
"""
