"""Names for regression terms, taken from the products in which their coefficients appear in the statements."""

import ast
from functools import cached_property

from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.regression.products import (
    collect_referenced_names,
    is_reference_to,
    split_product,
    walk_statements,
)
from ppc_widgets.language.regression.terms import Regressor


class TermLabeler:
    """Finds the data that multiply each coefficient in the statements of `model`."""

    def __init__(self, model: CompiledModel) -> None:
        self._model = model

    @cached_property
    def _products(self) -> list[list[ast.expr]]:
        """The multiplicands of every product in the model's definitions, outer products first."""
        trees = walk_statements(self._model.symbol_table.definitions.values())
        return [multiplicands for multiplicands in map(split_product, trees) if len(multiplicands) > 1]

    def find_regressor(self, name: str, index: int | None) -> Regressor:
        """Return the regressor of the parameter `name`, or of its element or column `index`."""
        for multiplicands in self._find_cofactors(name, index):
            regressor = self.build_regressor(multiplicands)
            if regressor.variables:
                return regressor
        label = f"the term of {name}" if index is None else f"the term of {name}[{index}]"
        return Regressor(label, (label,))

    def is_shifted(self, name: str, index: int | None) -> bool:
        """Return whether the coefficient `name[index]` multiplies a sum or difference, as in `b*(x - mean(x))`."""
        return any(
            isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add | ast.Sub)
            for multiplicands in self._find_cofactors(name, index)
            for tree in multiplicands
        )

    def build_regressor(self, multiplicands: list[ast.expr]) -> Regressor:
        """Return the regressor that is the product of `multiplicands`, ignoring those that are scalars."""
        trees = [
            self._strip_affine(tree)
            for multiplicand in multiplicands
            for tree in split_product(self._strip_affine(multiplicand))
            if self._has_rows(tree)
        ]
        variables = []
        labels = []
        for tree in trees:
            variable, level = _split_level(tree)
            variables.append(variable)
            labels.append(variable if level is None else f"{variable}={level}")
        names = {name for tree in trees for name in collect_referenced_names(tree)}
        known_names = self._model.graph.nodes.keys() | self._model.namespace.columns.keys()
        return Regressor(
            label=":".join(labels),
            variables=tuple(variables),
            expression="*".join(map(_format_multiplicand, trees)),
            input_names=frozenset(names & known_names),
            has_level=labels != variables,
        )

    def _find_cofactors(self, name: str, index: int | None) -> list[list[ast.expr]]:
        """Return the other multiplicands of each product that contains the coefficient `name[index]`."""
        cofactors = []
        for multiplicands in self._products:
            others = [tree for tree in multiplicands if not is_reference_to(tree, name, index)]
            if len(others) < len(multiplicands):
                cofactors.append(others)
        return cofactors

    def _has_rows(self, tree: ast.AST) -> bool:
        """Return whether `tree` reads a non-scalar node or column outside a summary such as `mean(x)`."""
        namespace = self._model.namespace
        if (tree, True) in namespace.summaries:
            return False
        match tree:
            case ast.Name(name) | ast.Constant(str(name)):
                if name in self._model.graph.nodes:
                    return bool(self._model.graph.nodes[name].value.shape)
                return name in namespace.columns and namespace.columns[name].values.ndim > 0
        return any(map(self._has_rows, ast.iter_child_nodes(tree)))

    def _strip_affine(self, tree: ast.expr) -> ast.expr:
        """Return `tree` without scalar shifts and scales, also in the base of a power."""
        match tree:
            case ast.BinOp(base, ast.Pow() as operator, exponent):
                return ast.BinOp(self._strip_affine(base), operator, exponent)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
                if not self._has_rows(right):
                    return self._strip_affine(left)
                if not self._has_rows(left) and not isinstance(operator, ast.Div):
                    return self._strip_affine(right)
        return tree


def _split_level(tree: ast.expr) -> tuple[str, str | None]:
    """Return ("g", "B") for the indicator `g == "B"`, and for any other `tree` its text and None."""
    match tree:
        case ast.Compare(variable, [ast.Eq()], [ast.Constant(level)]):
            return ast.unparse(variable), str(level)
    return ast.unparse(tree).replace(" ** ", "**"), None


def _format_multiplicand(tree: ast.expr) -> str:
    text = ast.unparse(tree)
    return f"({text})" if isinstance(tree, ast.BinOp | ast.Compare) else text
