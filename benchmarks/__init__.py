"""Timings and other figures. Run them from the checkout, on an idle machine."""
