"""R-style `formula` statements, parsed and lowered to ordinary statements with default priors."""
