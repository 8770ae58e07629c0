from oddfellows.cli import main

raise SystemExit(main())
