"""The networks that a model folder holds."""
