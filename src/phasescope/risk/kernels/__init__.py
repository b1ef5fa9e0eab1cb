"""Each anchor's mean hinge or logistic loss over all of its tuples, with no tuple listed."""
