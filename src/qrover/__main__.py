"""`python -m qrover` is the `qrover` command."""

from qrover.cli.app import main

if __name__ == "__main__":
    main()
