"""The regression structure of a model has its links, terms and column roles, and is computed once."""

import gc
import weakref

import numpy as np
import pytest
from network_examples import COUNT_PRIORS, DATA, LINEAR, LINEAR_PRIORS

import ppc_widgets as ppc
from ppc_widgets.language.regression.structure import get_regression_structure


def get_structure(source, data=DATA):
    return get_regression_structure(ppc.Model(source, data).compiled)


def get_location_terms(source):
    """Return the terms of the only outcome's linear predictor, by parameter name and groups."""
    (outcome,) = get_structure(source).outcomes
    return {(term.node, term.groups): term for term in outcome.location.terms.values()}


def test_structure_is_cached_without_keeping_its_model_alive():
    model = ppc.Model(LINEAR, DATA).compiled
    structure = get_regression_structure(model)
    assert get_regression_structure(model).outcomes is structure.outcomes
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
    assert structure.input_columns.keys() == {"x"}


def test_term_has_the_scale_and_center_of_its_design_column():
    terms = get_location_terms(LINEAR_PRIORS + "y ~ Normal(a + b*(x - 2)/10, sigma)")
    expected_column = (DATA.x.to_numpy() - 2) / 10
    slope = terms["b", ()]
    assert terms["a", ()].is_intercept
    assert slope.regressor.label == "x"
    assert slope.column == pytest.approx(expected_column)
    assert abs(slope.scale) == pytest.approx(expected_column.std())
    assert slope.center * slope.scale == pytest.approx(expected_column.mean())


def test_regressor_separates_variables_levels_and_inputs():
    regressor = get_location_terms(LINEAR_PRIORS + "y ~ Normal(a + log(x)*b*(g == 'c'), sigma)")[
        "b", ()
    ].regressor
    assert regressor.label == "log(x):g=c"
    assert regressor.variables == ("log(x)", "g")
    assert regressor.input_names == {"x", "g"}
    assert regressor.has_level


def test_centered_and_noncentered_random_effects_have_the_same_terms():
    centered = (
        get_structure(LINEAR_PRIORS + "u[g] ~ Normal(a, sigma)\ny ~ Normal(u[g], 1)")
        .outcomes[0]
        .location.terms
    )
    separate = (
        get_structure(LINEAR_PRIORS + "u[g] ~ Normal(0, sigma)\ny ~ Normal(a + u[g], 1)")
        .outcomes[0]
        .location.terms
    )
    assert {key: term.prior_hash for key, term in centered.items()} == {
        key: term.prior_hash for key, term in separate.items()
    }
    assert {term.description for term in centered.values()} == {"intercept", "intercept by g"}


@pytest.mark.parametrize(
    ("source", "link"),
    [
        (LINEAR, "identity"),
        (LINEAR_PRIORS + "y ~ LogNormal(a + b*x, sigma)", "log"),
        (LINEAR_PRIORS + "y ~ Exponential(sigma)", "inverse"),
        (COUNT_PRIORS + "k ~ Poisson(log=a + b*x)", "log"),
        (COUNT_PRIORS + "k ~ Poisson(t*exp(a + b*x))", "log"),
        ("formula s ~ x, family=Bernoulli, link=cloglog", "cloglog"),
    ],
)
def test_link_is_found_in_the_argument_or_in_the_family(source, link):
    assert get_structure(source).outcomes[0].location.link == link


def test_nonlinear_summand_is_not_a_term():
    location = get_structure(LINEAR_PRIORS + "y ~ Normal(a + x**b, sigma)").outcomes[0].location
    assert [term.node for term in location.terms.values()] == ["a"]
    assert len(location.nonlinear_hashes) == 1


def test_columns_are_classified_as_inputs_factors_groups_and_times():
    source = (
        LINEAR_PRIORS
        + "u[g] ~ Normal(0, 1)\ny ~ Normal(u[g] + a*(s == 1) + b*lag(y, start=0, by=g, order=day) + x, sigma)"
    )
    structure = get_structure(source, DATA.assign(day=np.arange(60) // 6))
    assert structure.input_columns.keys() == {"g", "s", "day", "x"}
    assert structure.factor_columns == {"s"}
    assert structure.grouping_columns == {"g"}
    assert structure.time_columns == {"day": "g"}
