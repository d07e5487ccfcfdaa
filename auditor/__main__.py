"""`python -m auditor` is the `audit` command."""

from auditor.cli import command

if __name__ == "__main__":
    command()
