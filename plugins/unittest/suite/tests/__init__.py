"""The tests that discovery finds."""
