"""One run of an agent on a job: what it is told, what it may do, and what is kept of it.

A session changes its job only while the job still holds the session's claim.
"""
