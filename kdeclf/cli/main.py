"""Commands are registered here, and failures become exit codes."""

import io
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import Annotated, Any, NoReturn

import typer

from kdeclf import __version__
from kdeclf.cli import compare, cv, drift, evaluate, explain, fit, inspect, predict, share, suggest, update
from kdeclf.cli.command import Command
from kdeclf.cli.console import GateFailure, complain
from kdeclf.cli.headings import Program
from kdeclf.errors import KdeclfError, OptionError
from kdeclf.messages.wording import spelling_flags
from kdeclf.numerics import compiled
from kdeclf.tables.atomic import remove_temporaries

# These are the exit codes.
BAD_INPUT = 1
USAGE = 2
GATE_FAILED = 3
CLOSED_PIPE = 141

SHOW_CURSOR = b"\x1b[?25h"

# Rich help drops bracketed text and cuts long flags, and importing it would double the start-up time.
app = typer.Typer(
    cls=Program,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kdeclf {__version__}", flush=True)
        print(f"kernel: {compiled.description()}", file=sys.stderr)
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
    """Return the command, wrapped so that a failure prints its message and exits with its code."""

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
        except RuntimeError as error:
            if "can't start new thread" not in str(error):
                raise
            complain("error", "the system has no room for another thread. Pass --jobs 1, or raise its limits.")
            _leave(BAD_INPUT)
        except BrokenPipeError:
            _leave(CLOSED_PIPE)

    return run


def _leave(code: int) -> NoReturn:
    """Flush stdout and exit with this code, even if stdout cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again at exit, complain, and change the code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)


def _on_signal(number: int, _: FrameType | None) -> None:
    """Remove the temporary files, show the cursor again and end the process at once.

    Nothing is raised, since an import or a destructor could swallow it, and an exit would wait for the threads.
    """
    remove_temporaries()
    if os.isatty(2):
        os.write(2, SHOW_CURSOR)
    if number == signal.SIGINT and os.name == "posix":
        # A shell stops its script only if the command died by the signal.
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)


def _stand_in_for_closed_streams() -> None:
    """Open the null device in place of a closed stdout or stderr.

    Writing to a closed stdout is then an error like any other, and no file that is opened takes its number.
    """
    for name, number, mode in (("stdout", 1, os.O_RDONLY), ("stderr", 2, os.O_WRONLY)):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, mode), number)
            setattr(sys, name, io.TextIOWrapper(io.FileIO(number, "w", closefd=False), "utf-8", write_through=True))


for _module in (fit, predict, evaluate, update, share, compare, cv, drift, inspect, explain, suggest):
    # Each command is the function that has the name of its module.
    _command = getattr(_module, _module.__name__.rpartition(".")[2])
    app.command(cls=Command)(_with_exit_codes(_command))


def main() -> None:
    # kdeclf runs its own threads; BLAS pools would only slow the start and vary the last digits.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    _stand_in_for_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        # nohup starts the program with SIGHUP ignored, and it must stay so.
        if number in (signal.SIGINT, signal.SIGTERM) or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _on_signal)
    try:
        app(prog_name="kdeclf", windows_expand_args=False)
    except (OSError, SystemExit) as stop:
        # Only help and the version get here, which Typer prints itself.
        error = stop if isinstance(stop, OSError) else stop.__context__
        if isinstance(error, BrokenPipeError):
            _leave(CLOSED_PIPE)
        if isinstance(stop, SystemExit):
            raise
        complain("error", f"cannot write standard output: {stop.strerror}.")
        _leave(BAD_INPUT)
