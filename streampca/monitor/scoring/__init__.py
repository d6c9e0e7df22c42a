"""From residuals to scores: smoothing, limits and blame."""
