"""The maximum-margin plane, by an exact active-set method."""
