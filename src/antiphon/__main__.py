"""`python -m antiphon`."""

from antiphon.app.cli import main

raise SystemExit(main())
