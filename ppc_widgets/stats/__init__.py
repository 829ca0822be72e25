"""Statistics on NumPy arrays, independent of models and fits."""
