"""Visual concepts: the bridge between photos and sentences."""
