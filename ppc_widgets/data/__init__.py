"""Reading of tables and columns from any library into NumPy arrays. The only package that uses narwhals."""
