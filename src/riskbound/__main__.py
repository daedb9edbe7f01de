"""``python -m riskbound``."""

from riskbound._cli import main

if __name__ == "__main__":
    main()
