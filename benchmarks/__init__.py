"""Accuracy and speed on published data, measured through the product's own commands."""
