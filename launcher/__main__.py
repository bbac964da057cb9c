"""python3 launcher fetch|measure|publish|clean"""

import sys
from pathlib import Path

if sys.platform == "win32":
    print("::error::bench-action does not run on Windows. Use a Linux runner.")
    sys.exit(2)
else:
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from launcher.steps import main

    sys.exit(main(sys.argv[1]))
