"""Logged readings, and how they become curves on one clock."""
