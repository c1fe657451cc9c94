"""Learners, from a table and settings to a model, and cross-validation."""
