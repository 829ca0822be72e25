"""The values that editors of a regression take and return."""

from dataclasses import dataclass

import numpy as np

from ppc_widgets.data.columns import Column


@dataclass(frozen=True)
class ModelEdit:
    """Statements that make a changed model when the original is extended by them.

    Attributes
    ----------
    statements : tuple of str
        The text of each statement. Priors of new parameters precede the statement that uses them.
    is_formula : bool
        Whether the first statement is a formula, and the others restate the user's overrides of it.
    """

    statements: tuple[str, ...]
    is_formula: bool = False

    @property
    def source(self) -> str:
        """All statements, one on each line."""
        return "\n".join(self.statements)

    @property
    def main_statement(self) -> str:
        """The statement that shows the change."""
        return self.statements[0] if self.is_formula else self.statements[-1]


@dataclass(frozen=True, eq=False)
class Predictor:
    """A data `column`, and the `expression` that refers to it in the model language."""

    expression: str
    column: Column

    @property
    def values(self) -> np.ndarray:
        """The values of a numeric column."""
        return self.column.to_numbers()

    @property
    def is_quantitative(self) -> bool:
        """Whether the column holds numbers that are not declared to be categories."""
        return self.column.is_numeric and not self.column.is_categorical
