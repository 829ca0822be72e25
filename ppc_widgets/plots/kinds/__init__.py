"""The builder of each display that `show` accepts. A builder takes `Variable`s and returns a `Plot`."""
