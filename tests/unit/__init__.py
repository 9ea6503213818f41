"""Tests of single functions and layers. `make test` runs these."""
