import pytest

from blackwell_cts import cli


@pytest.fixture
def repro(capsys):
    """repro(case, folder, *options) runs the command in this process, and gives its exit code and what it printed."""

    def run(case, folder, *options):
        try:
            exit_code = cli.main(["repro", case, "-o", str(folder), *options])
        except SystemExit as ending:
            exit_code = ending.code
        return exit_code, "".join(capsys.readouterr())

    return run
