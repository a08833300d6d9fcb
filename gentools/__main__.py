"""`python -m gentools` is the `gentools` command."""

from gentools.cli import main

raise SystemExit(main())
