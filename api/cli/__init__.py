"""The command line. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import signal
import sys

import click

from oddfellows.cli import cluster, demo, jobs, members, outsourcing, party
from oddfellows.cli.terminal import inert
from oddfellows.mpc.errors import InputError, OddfellowsError

INTERRUPTED = 130


@click.group(
    commands=[
        demo.demo,
        jobs.job,
        jobs.simulate,
        jobs.run,
        outsourcing.outsource,
        cluster.cluster,
        party.party,
        members.coordinator,
        members.federation,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done; 2 bad usage, job or data; 3 refused by a site; "
    "4 a member was unreachable or failed.",
)
@click.version_option(package_name="oddfellows")
def oddfellows() -> None:
    """Find outliers in data that several institutions hold and may not pool.

    Start with `oddfellows demo`.
    """


def main(arguments: list[str] | None = None) -> int:
    """Run a command, by default this process's, and return its exit status.

    Only this function prints errors.
    """
    if arguments is None:
        _set_up_process()
    try:
        return oddfellows.main(arguments, "oddfellows", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except OddfellowsError as error:
        return _report(error)
    except OSError as error:
        cause = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        return _report(
            InputError(cause, hint="check the path, its permissions and the disk's room")
        )


def _set_up_process() -> None:
    # Being told to stop is like Ctrl-C: nodes and temporary folders are cleared away.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # A short command is mostly imports, which leave no garbage to look for. A node runs for long.
    if "serve" not in sys.argv:
        gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _report(error: OddfellowsError) -> int:
    print(f"Error: {inert(error.message)}", file=sys.stderr)
    if error.hint:
        print(f"Next: {inert(error.hint)}", file=sys.stderr)
    return error.exit_status
