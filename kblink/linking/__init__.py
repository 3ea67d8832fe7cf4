"""Linking mentions in short text: K-NED (Feng et al. 2020)."""
