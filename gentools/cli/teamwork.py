"""The earlier name of `processes.process_group`, until `eval` imports that."""

from gentools.cli.processes import process_group

as_team = process_group
