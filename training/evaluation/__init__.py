"""Metrics, and the judges behind them. No training step uses anything here."""
