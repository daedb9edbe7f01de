"""Experiments that set raw minimisation beside a regularised model."""
