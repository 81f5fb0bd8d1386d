"""Decides which of the chosen backends can take a model."""

from harness import backends
from harness.backends import Unsupported
from harness.configs.checking import usual_backends
from harness.errors import InputError
from harness.model.tree import Model
from harness.optimize import structure
from harness.settings import Settings


def _refusal(name: str, model: Model) -> str | None:
    backend = backends.require(name)
    if backend.max_parameters is not None and model.dimension > backend.max_parameters:
        return (
            f"{name} cannot sample {model.dimension:,} parameters; its limit is"
            f" {backend.max_parameters:,}."
        )
    if not backend.accepts_rewrites:
        try:
            backends.printer(name, model).program()
        except Unsupported as error:
            return str(error)
    return None


def _doubt(name: str, model: Model) -> str | None:
    """Say why it would not settle, going by the model's form and size alone."""
    backend = backends.get(name)
    shrunk = len(structure.coordinates(model, structure.own_scales(model)))
    if backend.max_shrunk is not None and shrunk > backend.max_shrunk:
        return (
            f"{name} would not settle {shrunk:,} coefficients that each have a scale of their own;"
            f" its limit is {backend.max_shrunk}."
        )
    return None


def sitting_out(model: Model, settings: Settings) -> dict[str, str]:
    """Return why each backend of `all` cannot take the model. For one named, that is an error."""
    refusals = {name: why for name in settings.backend if (why := _refusal(name, model))}
    for name, why in refusals.items():
        if name not in settings.may_sit_out:
            able = ",".join(other for other in usual_backends() if not _refusal(other, model))
            raise InputError(f"{why} Others can: use 'backend=[{able}]'.")
    optional = [name for name in settings.backend if name in settings.may_sit_out]
    return {name: why for name in optional if (why := _doubt(name, model))} | refusals
