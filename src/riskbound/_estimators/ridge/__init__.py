"""Least squares with a ridge penalty, linear and with a kernel."""
