"""The stages between a file as someone saved it and a typed frame, and back."""
