"""The work is in another module, because a spawned process cannot import this one."""

import sys

from audit.command import main

sys.exit(main())
