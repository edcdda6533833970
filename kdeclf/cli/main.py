"""The program's entry: commands are registered here, and failures become exit codes."""

import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import FrameType
from typing import Annotated, Any, NoReturn

import typer

from kdeclf import __version__
from kdeclf.cli import cv, drift, evaluate, explain, fit, inspect, predict
from kdeclf.cli.console import GateFailure, complain
from kdeclf.errors import KdeclfError, OptionError
from kdeclf.messages.wording import spelling_flags

BAD_INPUT, USAGE, GATE_FAILED, CLOSED_PIPE = 1, 2, 3, 141

# Rich help drops bracketed text and cuts long flags, and importing it would double the start-up time.
app = typer.Typer(
    rich_markup_mode=None, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kdeclf {__version__}")
        raise typer.Exit


@app.callback(no_args_is_help=True)
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify CSV rows with one density per class and Bayes' rule.

    \b
    kdeclf fit train.csv --label y
    kdeclf predict model.pkl test.csv
    kdeclf evaluate model.pkl test.csv
    """


def _with_exit_codes(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with spelling_flags():
                command(**arguments)
        except GateFailure as failure:
            for reason in failure.args:
                complain("gate failed", reason)
            _leave(GATE_FAILED)
        except KdeclfError as error:
            complain("error", str(error))
            _leave(USAGE if isinstance(error, OptionError) else BAD_INPUT)
        except MemoryError:
            complain("error", "out of memory. Use fewer columns, or condense the rows with --max-points.")
            _leave(BAD_INPUT)
        except BrokenPipeError:
            _leave(CLOSED_PIPE)

    return run


def _leave(code: int) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again at exit, complain, and change the code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)


class _Signalled(BaseException):
    """Unwinds the stack, so that temporary files are removed."""


def _on_signal(number: int, _: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)
    raise _Signalled(number)


for _command in (fit.fit, predict.predict, evaluate.evaluate, cv.cv, drift.drift, inspect.inspect, explain.explain):
    app.command()(_with_exit_codes(_command))


def main() -> None:
    # kdeclf runs its own threads; BLAS pools would only slow the start and vary the last digits.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        # An ignored hang-up is nohup's doing.
        if number in (signal.SIGINT, signal.SIGTERM) or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)
    try:
        app(prog_name="kdeclf")
    except _Signalled as stop:
        with suppress(OSError):
            sys.stderr.flush()
        # A normal exit would wait for the threads to finish their pieces.
        os._exit(128 + stop.args[0])
