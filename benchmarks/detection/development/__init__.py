"""Simulated runs on which the detector was developed."""
