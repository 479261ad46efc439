"""One module for each command. They import NumPy only where they need arrays."""
