"""The same models on data that does not fit one machine."""
