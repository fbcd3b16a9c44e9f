"""Types for the names of files, which shells complete as paths.

They check nothing: the readers and writers refuse a file with better words than Click has.
"""

import click

INPUT = click.Path(readable=False)
OUTPUT = click.Path(readable=False)
"""A file that is written. `--json` stays clear of standard output if one of these leads there."""
