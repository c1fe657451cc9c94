"""`python -m masame`."""

from masame.cli import main

if __name__ == "__main__":
    main()
