"""`python -m cvxc` runs the command line."""

from cvxc.cli.commands import main

if __name__ == "__main__":
    main()
