"""What `imputations` asks of the rest of a config."""

from gapwright.config.model import Config
from gapwright.errors import ConfigError, Problem
from gapwright.steps import Impute
from gapwright.steps.impute import Rule


def ready_for_imputations(config: Config) -> Config:
    """Refuse what would make pooled intervals wrong, and switch on the draws that are implied."""
    problems: list[Problem] = []
    steps, has_imputed = [], False
    for entry in config.steps:
        if entry.impute:
            rules = {label: _drawing(rule, problems) for label, rule in entry.impute.rules.items()}
            entry = entry.model_copy(update={"impute": Impute.model_construct(rules=rules)})
            has_imputed = True
        elif entry.drop_rows and has_imputed:
            text = "Every imputation must keep the same rows. Move drop_rows before impute."
            problems.append(Problem(text, entry.place))
        steps.append(entry)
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


def _drawing(rule: Rule, problems: list[Problem]) -> Rule:
    chain = [method.for_multiple_imputation() for method in rule.chain]
    problems += [
        rule.label.problem(
            f"As it stands, {method.name} does not draw properly, so pooled intervals "
            "would be too narrow. Use mice, em with draws, constant or keep."
        )
        for method, drawing in zip(rule.chain, chain, strict=True)
        if drawing is None
    ]
    return rule.model_copy(update={"chain": tuple(chain)})
