"""Tests of the examples, the manual, the notebooks and the command."""
