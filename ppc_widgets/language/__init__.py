"""The model language: source text and data to a `CompiledModel`. Only this package uses `ast` and `formulae`.

- `syntax` parses text to statements, and needs no data.
- `formula` lowers `formula` statements to ordinary ones.
- `compiler` compiles statements and data to a graph.
- `regression` recovers and edits the regression structure of a compiled model.
"""
