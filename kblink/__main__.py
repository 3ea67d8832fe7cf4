"""`python -m kblink`."""

from kblink.cli import main

if __name__ == "__main__":
    main()
