"""Released names, signatures and flags keep working.

After adding to the interface, rewrite the record with `python -m tests.test_public_surface`. Its
diff must only add lines, or add optional parameters to a signature.
"""

import dataclasses
import inspect
from pathlib import Path

import typer.main

import riskbound
from riskbound import bounds, datasets, plots
from riskbound._cli import app

RECORD = Path(__file__).with_name("public_surface.txt")


def signature(function):
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    return str(inspect.Signature([each for each in bare if each.name != "self"]))


def members(kind):
    """What the project's own classes define; scikit-learn answers for the rest."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("riskbound.")]
    for name in sorted({name for base in own for name in vars(base) if name[0] != "_"}):
        member = getattr(kind, name, None)
        if not name.startswith("set_"):
            yield name + (signature(member) if inspect.isfunction(member) else "")


def python_lines():
    for module in (riskbound, bounds, datasets, plots):
        for name in sorted(module.__all__):
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path + (signature(item) if callable(item) else "")
            if inspect.isclass(item) and not dataclasses.is_dataclass(item):
                yield from (f"{path}.{member}" for member in members(item))
            elif inspect.isclass(item):
                yield from (f"{path}.{member}" for member in members(item) if "(" in member)


def command_lines(command, path):
    yield path
    for parameter in command.params:
        default = "" if parameter.default is None else f" = {parameter.default}"
        yield f"{path} {'/'.join(parameter.opts + parameter.secondary_opts)}{default}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_lines(subcommand, f"{path} {name}")


def surface():
    return [*python_lines(), *command_lines(typer.main.get_command(app), "$ riskbound")]


def test_the_surface_is_as_recorded():
    assert surface() == RECORD.read_text().splitlines()


def test_every_other_module_is_private():
    package = Path(riskbound.__file__).parent
    names = {path.stem for path in package.iterdir() if path.name[0] != "_"}
    assert names == {"bounds", "datasets", "plots", "py"}
    for name in names - {"py"}:
        assert all(path.name[0] == "_" for path in (package / name).iterdir())


if __name__ == "__main__":
    RECORD.write_text("\n".join(surface()) + "\n")
