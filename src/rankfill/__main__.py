"""``python -m rankfill``"""

from rankfill.cli.main import main

main()
