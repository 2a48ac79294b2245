"""Elements, edges, ids, errors and the revision fold. No I/O, and no import of a sibling."""
