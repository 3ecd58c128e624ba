"""Times samebits beside its peers, in one process. docs/performance.md has the method."""
