"""The `qrover` command."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer
from typer.core import TyperCommand, TyperGroup

from qrover.cli import (
    calibrate,
    drive,
    evaluate,
    export,
    reproduce,
    sensitivity,
    sensors,
    show,
    suggest,
    tasks,
    train,
    tune,
)
from qrover.cli.console import install_warning_handler, option_names, print_message
from qrover.core.errors import InputError

COMMANDS: dict[str, Callable[..., None]] = {
    "tune": tune.tune,
    "train": train.train,
    "suggest": suggest.suggest,
    "evaluate": evaluate.evaluate,
    "sensitivity": sensitivity.sensitivity,
    "sensors": sensors.sensors,
    "show": show.show,
    "drive": drive.drive,
    "export": export.export,
    "calibrate": calibrate.calibrate,
    "reproduce": reproduce.reproduce,
    "tasks": tasks.list_tasks,
    "study": suggest.study,
}


def _hide_flag_types(parameters: list[Any]) -> list[Any]:
    """Keep Typer from printing `<bool>` beside options that take no value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated option that takes one value, of which Typer would keep the last."""
        names = [argument.partition("=")[0] for argument in args]
        for parameter in self.params:
            is_single = not (parameter.multiple or getattr(parameter, "is_flag", False))
            option = parameter.opts[0]
            if is_single and option.startswith("--") and names.count(option) > 1:
                raise InputError(f"{option} is given {names.count(option)} times; give it once")
        args = drive.join_goal_values(args) if self.name == "drive" else args
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        option_names.clear()
        option_names.update({str(parameter.name): parameter.opts[0] for parameter in self.params})
        return super().invoke(ctx)


app = typer.Typer(
    cls=_Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, function in COMMANDS.items():
    app.command(name, cls=_Command)(function)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"qrover {version('qrover')}")
        raise typer.Exit


@app.callback(help="Self-tuning tabular reinforcement learning for mobile robots.")
def _parse_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


def _exit_with_error(message: object) -> None:
    print_message("Error", message)
    sys.exit(2)


def main() -> None:
    gc.set_threshold(200_000)  # Collecting while the libraries load costs a fifth of a short run.
    install_warning_handler()
    try:
        app(prog_name="qrover")
    except InputError as error:
        _exit_with_error(error)
    except OSError as error:  # Such as stdout on a full disk.
        parts = (error.filename, error.strerror or error)
        _exit_with_error(": ".join(str(part) for part in parts if part))
    except MemoryError:
        _exit_with_error(
            "out of memory; use a smaller map or log, a larger `cell`, or fewer --workers"
        )
    finally:
        gc.freeze()  # Skips the collection at exit.
