"""The dispatch loop: `observe` what is stored, `decide` with no I/O, `execute`, and sleep.

There is no recovery code. A new leader makes the ordinary pass over what the last one left.
"""
