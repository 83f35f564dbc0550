"""Trains a t2i model from photos and unrelated sentences: `python -m training --help`."""
