"""The fit that tests of the sampler compare with exact answers."""

import ppc_widgets as ppc


def fit_and_require_ok(source, data, seed=1, **options):
    """Fit the model `source` to `data`, and assert that its diagnostics pass."""
    fit = ppc.Model(source, data).fit(seed=seed, **options)
    assert fit.diagnostics.ok, fit.diagnostics
    return fit
