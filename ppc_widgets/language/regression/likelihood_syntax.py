"""Location of the family, the linear predictor and the intercept in the syntax trees of an outcome's statements."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ppc_widgets.distributions import FAMILIES
from ppc_widgets.distributions.base import Distribution
from ppc_widgets.distributions.metadata import Argument
from ppc_widgets.language.compiled_model import CompiledModel
from ppc_widgets.language.formula.naming import NameGenerator
from ppc_widgets.language.regression.terms import OutcomeStructure
from ppc_widgets.language.syntax.statement import Statement
from ppc_widgets.language.syntax.trees import find_referenced_names

_INVERSE_LINK_FUNCTIONS = ("exp", "inv_logit", "inv_probit")


@dataclass(frozen=True)
class FamilyCall:
    """The call `tree` of the built-in `family`, with the syntax tree of each of its `arguments` by name."""

    tree: ast.expr
    family: type[Distribution]
    arguments: Mapping[str, ast.expr]

    @property
    def location(self) -> Argument | None:
        """The location argument that the call passes, if the family has one."""
        locations = {argument.name: argument for argument in self.family.arguments if argument.is_location}
        return next((locations[name] for name in self.arguments if name in locations), None)


@dataclass(frozen=True)
class PredictorSite:
    """The subtree `tree` of `statement` that holds a linear predictor.

    If `is_unbounded`, a term can be added to `tree` as it is. Otherwise the sum needs a link function.
    """

    statement: Statement
    tree: ast.expr
    is_unbounded: bool


def parse_family_call(tree: ast.expr) -> FamilyCall | None:
    """Return `tree` as a `FamilyCall`, or None unless it calls a built-in family."""
    match tree:
        case ast.Call(ast.Name(name), positional, keywords) if name in FAMILIES:
            family = FAMILIES[name]
            names = [argument.name for argument in family.arguments if argument.name not in family.one_of[1:]]
            arguments = dict(zip(names, positional, strict=False))
            arguments.update({str(keyword.arg): keyword.value for keyword in keywords})
            return FamilyCall(tree, family, arguments)
    return None


def find_base_call(tree: ast.expr) -> FamilyCall | None:
    """Return the result of `parse_family_call` for the family inside wrappers such as `Censored` in `tree`."""
    call = parse_family_call(tree)
    if call is not None and call.family.is_outcome_modifier:
        return find_base_call(call.arguments["f"])
    return call


def create_name_generator(model: CompiledModel) -> NameGenerator:
    """Return a generator of node names that shadow no node, column or variable of `model`."""
    taken_names = {*model.symbol_table.definitions, *model.namespace.data}
    for statement in model.statements:
        if statement.value:
            taken_names.update(find_referenced_names(statement.value))
    return NameGenerator(taken_names.__contains__)


def is_same_tree(first: ast.AST, second: ast.AST) -> bool:
    """Return whether `first` and `second` are equal apart from their positions in the source."""
    return ast.dump(first) == ast.dump(second)


class LikelihoodSyntax:
    """Finds the parts of the regression of `outcome` in the statements of `model`.

    `call` is the outcome's base family, which must have a location argument.
    """

    def __init__(self, model: CompiledModel, outcome: OutcomeStructure, call: FamilyCall) -> None:
        assert call.location is not None
        assert outcome.location is not None
        self.call = call
        self.location_argument = call.location
        self.location = outcome.location
        self._model = model
        self._definitions = model.symbol_table.definitions
        self.statement = self._definitions[outcome.name]

    def find_predictor(self) -> PredictorSite:
        """Return the site of the location, inside its inverse link function if the statements apply one."""
        tree = self.call.arguments[self.location_argument.name]
        has_builtin_link = self.location_argument.link in ("logit", "log")
        if self.location.link != "identity" and not has_builtin_link:
            sites = list(self._find_link_arguments(self.statement, tree))
            if sites:
                return sites[-1]
        return PredictorSite(self.statement, tree, self.location_argument.is_unbounded)

    def find_sum(self) -> PredictorSite:
        """Return the site to which terms are added: `find_predictor`, followed into derived nodes that only it uses."""
        predictor = self.find_predictor()
        statement = predictor.statement
        tree = _strip_autoregression(predictor.tree)
        while (
            predictor.is_unbounded and isinstance(tree, ast.Name) and self._accepts_terms(tree.id, statement)
        ):
            statement = self._definitions[tree.id]
            tree = statement.expression
        return PredictorSite(statement, tree, predictor.is_unbounded)

    def find_intercept(self) -> Statement | None:
        """Return the definition of a scalar node that is a summand of the predictor and has no other role."""
        site = self.find_sum()
        if not site.is_unbounded:
            return None
        design_kinds = ("redraw", "keep", "fix", "observe")
        excluded_names = {
            statement.name for statement in self._model.statements if statement.kind in design_kinds
        }
        trees = list(ast.walk(site.statement.expression))
        read_names = [tree.id for tree in trees if isinstance(tree, ast.Name)]
        copy_count = sum(is_same_tree(tree, site.tree) for tree in trees)
        for name in _list_summand_names(site.tree):
            if name not in self._definitions or name in excluded_names or not self._has_single_reader(name):
                continue
            value = self._model.graph.nodes[name].value
            if value.references and not value.shape and read_names.count(name) == copy_count:
                return self._definitions[name]
        return None

    def _find_link_arguments(self, statement: Statement, root: ast.expr) -> Iterator[PredictorSite]:
        """Yield the arguments of the inverse links in `root`, a part of `statement`, and in the nodes that it reads."""
        for tree in ast.walk(root):
            match tree:
                case ast.Name(name) if self._is_inlinable(name):
                    definition = self._definitions[name]
                    yield from self._find_link_arguments(definition, definition.expression)
                case ast.Call(ast.Name(function) | ast.Attribute(attr=function), [argument, *_]):
                    if function in _INVERSE_LINK_FUNCTIONS and self._depends_on_parameters(tree):
                        yield PredictorSite(statement, argument, is_unbounded=True)

    def _depends_on_parameters(self, tree: ast.expr) -> bool:
        names = [name for name in find_referenced_names(tree) if name in self._definitions]
        return any(self._model.graph.nodes[name].value.references for name in names)

    def _is_inlinable(self, name: str) -> bool:
        """Return whether `name` is a non-constant derived node with no index and no recursion."""
        definition = self._definitions.get(name)
        if definition is None or definition.kind != "=" or definition.index:
            return False
        graph = self._model.graph
        return name not in graph.recursions and not graph.nodes[name].value.is_constant

    def _accepts_terms(self, name: str, reader: Statement) -> bool:
        """Return whether terms can be added to the derived node `name`, which `reader` reads.

        A scalar is usually an intercept, which must stay a scalar. A formula's predictor without slopes is not.
        """
        if not (self._is_inlinable(name) and self._has_single_reader(name)):
            return False
        if self._model.graph.nodes[name].value.shape:
            return True
        definition = self._definitions[name]
        is_alias = isinstance(definition.expression, ast.Name) and self._is_inlinable(
            definition.expression.id
        )
        return reader is self.statement and (definition.origin is not None or is_alias)

    def _has_single_reader(self, name: str) -> bool:
        definitions = self._definitions.values()
        return sum(name in find_referenced_names(definition.expression) for definition in definitions) == 1


def _strip_autoregression(tree: ast.expr) -> ast.expr:
    """Return the first `mean` if `tree` has the form `mean + rho*lag(y - mean)`, and otherwise `tree`."""
    match tree:
        case ast.BinOp(
            mean,
            ast.Add(),
            ast.BinOp(_, ast.Mult(), ast.Call(ast.Name("lag"), [ast.BinOp(_, ast.Sub(), lagged_mean)])),
        ) if is_same_tree(mean, lagged_mean):
            return mean
    return tree


def _list_summand_names(tree: ast.expr) -> list[str]:
    """Return the bare names that are added, with a positive sign, in the sum `tree`."""
    match tree:
        case ast.BinOp(left, ast.Add(), right):
            return [*_list_summand_names(left), *_list_summand_names(right)]
        case ast.BinOp(left, ast.Sub(), _):
            return _list_summand_names(left)
        case ast.Name(name):
            return [name]
    return []
