"""Simulators and data sets."""
