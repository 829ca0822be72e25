"""Compile statements and data to a graph of expressions.

`graph_builder` compiles each definition with an `ExpressionCompiler` (`expressions`), which resolves names in a
`Scope`. `check_scope` is the scope in which tests and plots are compiled against the finished graph.
"""
