"""Splits, metrics, calibration and reports."""
