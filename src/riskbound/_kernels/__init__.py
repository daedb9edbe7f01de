"""Mercer kernels: their values, their products with vectors, and Gram matrices."""
