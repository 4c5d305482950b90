import sys

from budget_plugins.cli import main

sys.exit(main())
