"""Simulated runs on which the detector was never developed."""
