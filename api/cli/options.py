"""Arguments and options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

folder_argument = click.argument("folder", metavar="DIR", type=FOLDER)
job_argument = click.argument("job_file", metavar="JOB", type=PATH)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
out_option = click.option(
    "--out", metavar="DIR", type=FOLDER, help="Write the results there, as files."
)
collusion_option = click.option(
    "--collusion",
    metavar="T",
    type=int,
    help="How many nodes may pool what they see.  [default: all but one]",
)
