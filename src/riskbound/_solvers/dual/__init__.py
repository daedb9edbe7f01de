"""The quadratic programme that every kernel machine reduces to, and its solver."""
