"""`python -m chainfield` is the same program as `chainfield`."""

from chainfield.cli import main

if __name__ == "__main__":
    main()
