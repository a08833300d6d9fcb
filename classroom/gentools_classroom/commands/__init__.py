"""The classroom's `gentools` commands. An entry point in `pyproject.toml` registers them."""

COMMANDS = {
    "lab": "Put the course in a folder and open it in JupyterLab.",
    "assign": "Write handouts, solutions, a rubric and bundles for Gradescope.",
    "grade": "Mark notebooks. This runs students' code, and is no security sandbox.",
}
