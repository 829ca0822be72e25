"""The inverse of each link function, as a template of source text."""

INVERSE_LINKS = frozendict(
    identity="{}",
    log="exp({})",
    logit="inv_logit({})",
    probit="inv_probit({})",
    cloglog="(1 - exp(-exp({})))",
)
