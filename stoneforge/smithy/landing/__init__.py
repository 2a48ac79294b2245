"""The merge queue. The target only ever moves to a commit whose exact tree passed the tests."""
