"""The public classes. They validate arguments, delegate to the features and wrap the results."""
