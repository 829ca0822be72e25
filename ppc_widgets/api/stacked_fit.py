"""`StackedFit`: the public interface of a network's stacked average."""

from ppc_widgets.api.fit import Fit
from ppc_widgets.prediction.new_data import Prediction
from ppc_widgets.predictive.stacked import StackedSource
from ppc_widgets.reporting.report import Report, ReportContent
from ppc_widgets.runtime.rng import Seed, create_rng, derive_seed
from ppc_widgets.text import format_list
from ppc_widgets.validation import validate_integer


class StackedFit(Report, Fit):
    """A fit whose draws and replications come from several models, in proportion to their stacking weights.

    It supports `lineup`, `test`, `screen` and `predict`. `draws["model"]` has the index of each draw's model.

    Parameters
    ----------
    source : StackedSource
        The mixture of the models' fits.

    Attributes
    ----------
    weights : dict of str to float
        The stacking weights, by model name.

    Examples
    --------
    >>> average = network.average()
    >>> round(sum(average.weights.values()))
    1
    """

    def __init__(self, source: StackedSource) -> None:
        super().__init__(source)
        self._stacked_source = source
        self.weights = source.weights

    def predict(self, rows: object, n: int = 1000, *, seed: Seed = None) -> Prediction:
        """Draw the outcome of new rows, from each model in proportion to its weight.

        Parameters
        ----------
        rows, n, seed
            As in `Fit.predict`.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> prediction = network.average().predict({"speed": [10]}, seed=1)
        """
        source = self._stacked_source
        rng = create_rng(seed, "average")
        counts = rng.multinomial(validate_integer("n", n, 1), list(self.weights.values()))
        predictions = []
        for name, component, outcome, count in zip(
            self.weights, source.components, source.outcomes, counts, strict=True
        ):
            if count:
                prediction = Fit(component).predict(rows, int(count), seed=derive_seed(seed, name))
                predictions.append((prediction, outcome))
        return Prediction.combine_outcomes(predictions, source.outcomes[0], rng.permutation(n))

    def build_content(self) -> ReportContent:
        """Return the table of weights that the fit displays."""
        rows = [[name, f"{weight:.2f}"] for name, weight in self.weights.items()]
        names = format_list(self.predictive_source.draws.chains)
        sentences = [
            *self.diagnostics.problems,
            f"It has lineup, test, screen and predict. It has draws of {names}.",
        ]
        return ReportContent("The stacked average", sentences, [["", "weight"], *rows])
