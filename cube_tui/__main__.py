import sys

from cube_tui.cli.main import main

sys.exit(main())
