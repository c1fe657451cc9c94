"""masame beside its peers, in one run."""
