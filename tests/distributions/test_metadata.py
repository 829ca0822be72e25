"""The metadata and the docstring of every registered family agree with its behavior."""

import string

import numpy as np
import pytest

import ppc_widgets as ppc
from ppc_widgets.distributions import FAMILIES, FORMULA_FAMILIES

FAMILIES_WITH_NESTING = [
    (family, nested) for family in FAMILIES.values() for nested in family.nested_families
]
ALTERNATIVES = [
    (family, alternative) for family in FAMILIES.values() for alternative in family.alternative_families
]


def get_template_fields(template):
    return {field for _, field, _, _ in string.Formatter().parse(template) if field}


@pytest.mark.parametrize("name", FAMILIES)
def test_docstring_starts_with_signature_and_documents_every_argument(name):
    family = getattr(ppc, name)
    assert family.__doc__.startswith(f"{name}(")
    headers = [line.partition(" : ")[0] for line in family.__doc__.splitlines() if " : " in line]
    documented = {parameter.strip() for header in headers for parameter in header.split(",")}
    assert {argument.name for argument in family.arguments if argument.kind != "families"} <= documented
    assert f"~ {name}(" in family.__doc__.partition("Examples")[2]


@pytest.mark.parametrize(("family", "nested"), FAMILIES_WITH_NESTING)
def test_family_equals_nested_family_at_declared_value(family, nested):
    # Every other argument is 1, which is the same distribution as a rate, a scale or a mean.
    special_case = nested.family or ppc.Poisson
    required = [
        argument.name for argument in special_case.arguments if argument.name not in special_case.one_of[1:]
    ]
    expected = special_case(**dict.fromkeys(required, 1.0))
    values = {argument.name: expected if argument.kind == "family" else 1.0 for argument in family.arguments}
    values[nested.argument] = 1 / (nested.value + 1e-12) if nested.is_reciprocal else nested.value
    x = np.arange(1.0, 5.0)
    np.testing.assert_allclose(family(**values).log_density(x), expected.log_density(x), rtol=1e-8)
    assert family.find_nested_family(nested.family) is nested


@pytest.mark.parametrize(("family", "alternative"), ALTERNATIVES)
def test_alternative_template_uses_only_arguments_and_new_parameters(family, alternative):
    assert alternative.template.startswith(f"{FAMILIES[alternative.name].__name__}(")
    argument_names = {argument.name for argument in family.arguments}
    assert get_template_fields(alternative.template) - argument_names - {"same"} == alternative.priors.keys()


@pytest.mark.parametrize("entry", FORMULA_FAMILIES.values(), ids=FORMULA_FAMILIES)
def test_formula_template_has_prior_for_every_auxiliary_parameter(entry):
    assert get_template_fields(entry.template) - {"m", "n"} == entry.priors.keys()


@pytest.mark.parametrize(
    ("distribution", "name"),
    [
        (ppc.Poisson(log=0.7), "log"),
        (ppc.Poisson(rate=0.7), "rate"),
        (ppc.Bernoulli(logit=0.7), "logit"),
        (ppc.Exponential(rate=0.7), "rate"),
        (ppc.LogNormal(mu=0.7, sigma=1e-6), "mu"),
    ],
)
def test_link_of_location_argument_maps_mean_to_argument(distribution, name):
    mean = distribution.mean()
    linked = {"identity": mean, "log": np.log(mean), "logit": np.log(mean / (1 - mean)), "inverse": 1 / mean}
    argument = next(argument for argument in distribution.arguments if argument.name == name)
    assert argument.is_location
    assert linked[argument.link] == pytest.approx(0.7)


def test_user_family_has_location_argument_by_conventional_name():
    family = ppc.family(lambda x, mu, width: -abs(x - mu) / width)
    assert [argument.is_location for argument in family.arguments] == [True, False]
    assert [argument.is_unbounded for argument in family.arguments] == [True, False]
