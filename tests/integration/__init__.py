"""Tests of compiling, training, saving, pipelines and distribution strategies."""
