"""Studies: analyses that run many simulations or evaluate theorems."""
