"""The model: a tree whose leaves hold equations."""
