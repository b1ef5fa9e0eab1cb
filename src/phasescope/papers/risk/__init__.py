"""The second paper: estimators of the contrastive risk, and how its minimisers generalize."""
