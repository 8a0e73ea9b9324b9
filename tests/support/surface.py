"""What programs can rely on, as plain data: flags, settings and public Python names."""

import inspect
from importlib import import_module
from importlib.metadata import entry_points

import typer
from pydantic import BaseModel

PUBLIC_MODULES = ("earmark", "earmark_training.hybrid", "earmark_models")


def flags(commands):
    """Per command and spelling, how the flag behaves."""
    app = typer.Typer()
    for command in (
        *commands,
        *(plugin.load() for plugin in entry_points(group="earmark.commands")),
    ):
        app.command()(command)
    return {
        name: {
            spelling: {
                "repeats": parameter.multiple or parameter.nargs != 1,
                "takes_value": not getattr(parameter, "is_flag", False),
                "required": parameter.required,
                "default": None if parameter.default is None else str(parameter.default),
                "variable": parameter.envvar,
                "choices": dict.fromkeys(map(str, getattr(parameter.type, "choices", ())), True),
            }
            for parameter in command.params
            for spelling in parameter.opts
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def settings(model):
    return {
        f"EARMARK_{name.upper()}": None if field.default_factory else field.default
        for name, field in model.model_fields.items()
    }


def python_names():
    modules = map(import_module, PUBLIC_MODULES)
    return {
        f"{module.__name__}.{name}": _described(getattr(module, name))
        for module in modules
        for name in getattr(module, "__all__", ["FOLDER"])
    }


def _described(value):
    if inspect.isfunction(value):
        return {
            name: {
                "position": place if p.kind is p.POSITIONAL_OR_KEYWORD else None,
                "default": repr(p.default),
            }
            for place, (name, p) in enumerate(inspect.signature(value).parameters.items())
        }
    if not inspect.isclass(value):
        return {}
    own = {
        name: _described(member)
        for owner in reversed(value.__mro__)
        if owner.__module__.startswith("earmark")
        for name, member in vars(owner).items()
        if name == "__init__" or not name.startswith(("_", "model_", "set_"))
    }
    return own | {name: {} for name in value.model_fields} if issubclass(value, BaseModel) else own
