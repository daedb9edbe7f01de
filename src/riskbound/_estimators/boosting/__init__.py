"""Weighted votes of decision stumps."""
