"""Timings. Run them from the checkout, on an idle machine."""
