"""Learning the metric, the penalty and the bandwidth of a Laplace kernel machine."""
