"""Judging checkpoints after the fact: load each one, embed a probe, and record it as a run."""
