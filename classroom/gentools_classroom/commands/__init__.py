"""The commands that this package adds to `gentools`.

An entry point in `pyproject.toml` names the table `COMMANDS`. Each command is a module here.
"""

COMMANDS = {
    "lab": "Put the course in a folder and open it in JupyterLab.",
    "assign": "Write handouts, solutions, a rubric and bundles for Gradescope.",
    "grade": "Mark notebooks. This runs the students' code, and is not a security sandbox.",
}
