"""Intervals for the risk of a fixed encoder that hold at every sample size."""

from phasescope.risk.certificates.methods import make_certificate
from phasescope.risk.certificates.terms import Certificate, CertificateError, Terms

__all__ = ["Certificate", "CertificateError", "Terms", "make_certificate"]
