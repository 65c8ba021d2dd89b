"""`serve` and `report`."""

import click

from trialbook.cli import common
lazy from trialbook.api.reporting import report_html
lazy from trialbook.report.text import one_line
lazy from trialbook.web import server


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8747,
    metavar="N",
    help="0 takes a free one.  [default: 8747]",
)
@common.reporting
def serve(port: int, as_json: bool, db: str | None) -> None:
    """Browse the results in a web app on this machine.

    It listens on 127.0.0.1 only, and answers only at the address that it prints.
    """

    def announce(address: str) -> None:
        if as_json:
            common.print_json({"url": address})
        else:
            common.print_lines([address])
        common.print_error("Open this address in a browser. Ctrl-C stops the app.")

    server.serve(port, announce, db=db)


@click.command()
@common.run_argument
@click.argument("after", required=False)
@click.option("--html", "path", metavar="FILE", required=True, help="The file to write.")
@click.option("--common", "only_common", is_flag=True, help="Compare only the unchanged cases.")
@common.reporting
def report(
    run: str, after: str | None, path: str, only_common: bool, as_json: bool, db: str | None
) -> None:
    """Write a run, or a comparison, as one self-contained page.

    With two runs, the page is that of `trialbook compare RUN AFTER`.
    """
    written = report_html(path, run, after, common=only_common, db=db)
    if as_json:
        common.print_json(written)
    else:
        common.print_lines([f"wrote {one_line(path)}"])


COMMANDS = (serve, report)
