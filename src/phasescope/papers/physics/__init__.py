"""Section 3 and appendices B and C of the first paper, and one question that it leaves open."""
