"""Section 4 and appendix D of the first paper, and its question on methods without negatives."""
