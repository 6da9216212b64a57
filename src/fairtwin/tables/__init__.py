"""Tables at the edge: checking, encoding, reading and writing them."""
