"""Files to frames; frames and arrays to a checked table and its schema."""
