"""The `sdcportal` command."""

import argparse
import importlib
import io
import signal
import sys
from concurrent.futures import BrokenExecutor
from importlib.metadata import version

from sdcportal.engine.core import InputError, printable
from sdcportal.logs import without_messages
from sdcportal.process import set_up_process

COMMANDS = ("serve", "sample", "inspect", "run", "search", "analyze", "tracts", "admin", "service")

FAULT, BAD_INPUT, INTERRUPTED = 1, 2, 130


def command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sdcportal", description="Turn confidential records into a public-use file.")
    parser.add_argument("--version", action="version", version=version("sdcportal"))
    subparsers = parser.add_subparsers(metavar="COMMAND")
    for command in COMMANDS:
        importlib.import_module(f"sdcportal.cli.{command}").add_parser(subparsers)
    return parser


def main(arguments: list[str] | None = None) -> int:
    set_up_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape the characters that the terminal cannot encode, as Python does on standard error.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = command_parser()
    options = parser.parse_args(arguments)
    if "handler" not in options:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    # Unwinding removes unfinished files, which are confidential. The default would end the process at once.
    ending = (stop for stop in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(stop) == signal.SIG_DFL)
    replaced = {stop: signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in ending}
    try:
        return _handle(options)
    finally:
        for stop, handler in replaced.items():
            signal.signal(stop, handler)


def _handle(options: argparse.Namespace) -> int:
    try:
        return options.handler(options)
    except InputError as error:
        print(*map(printable, f"sdcportal: {error.for_plan_file}".splitlines()), sep="\n", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except (MemoryError, BrokenExecutor) as error:
        cause = "Memory ran out" if isinstance(error, MemoryError) else "A worker was ended, usually for lack of memory"
        remedy = "Use fewer --workers, release fewer variables or files, or use a machine with more."
        print(f"sdcportal: {cause}. {remedy}", file=sys.stderr)
        return FAULT
    except BrokenPipeError:
        return FAULT
    except Exception as error:
        print(
            f"{without_messages(error)}\nsdcportal: This is a fault in SDC Portal. Please report it.", file=sys.stderr
        )
        return FAULT


if __name__ == "__main__":
    sys.exit(main())
