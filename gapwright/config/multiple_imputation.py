"""What multiple imputation requires of the rest of a config."""

from gapwright.config.config import Config
from gapwright.errors import ConfigError, Problem
from gapwright.steps.impute import Impute, Rule


def prepare_multiple_imputation(config: Config) -> Config:
    """Switch on each method's draws, and refuse what would make pooled intervals wrong."""
    problems: list[Problem] = []
    steps, has_imputed = [], False
    for step in config.steps:
        if isinstance(step, Impute):
            rules = {label: _with_draws(rule, problems) for label, rule in step.rules.items()}
            step, has_imputed = step.model_copy(update={"rules": rules}), True
        elif step.drops_rows and has_imputed:
            text = f"Every imputation must keep the same rows. Move {step.name} before impute."
            problems.append(Problem(text, step.place))
        steps.append(step)
    if not has_imputed:
        problems.append(
            Problem("imputations needs an impute step. Add one, or remove it.", config.place)
        )
    if config.model:
        text = "Each imputation needs its own fit, so imputations cannot use a model."
        problems.append(config.model.problem(text))
    if problems:
        raise ConfigError.listing(problems)
    return config.model_copy(update={"steps": tuple(steps)})


def _with_draws(rule: Rule, problems: list[Problem]) -> Rule:
    """Make each method of a rule draw, adding a problem for each that cannot do so properly."""
    chain = [method.for_multiple_imputation() for method in rule.chain]
    problems += [
        rule.label.problem(
            f"As it stands, {method.name} does not draw properly, so pooled intervals "
            "would be too narrow. Use mice, em with draws, constant or keep."
        )
        for method, proper in zip(rule.chain, chain, strict=True)
        if proper is None
    ]
    return rule.model_copy(update={"chain": tuple(chain)})
