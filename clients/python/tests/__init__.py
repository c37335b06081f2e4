"""These tests use the built binary and real servers. TestPython, in tests/interop, sets them up and runs them."""
