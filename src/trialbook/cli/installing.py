"""`install` and `completion`."""

from typing import Any

import click
lazy from click.shell_completion import shell_complete

from trialbook.cli import common, unattended
lazy from trialbook.install.github import install_github, remove_github
lazy from trialbook.install.hook import install_hook, remove_hook
lazy from trialbook.install.timer import install_timer, remove_timer
lazy from trialbook.report.text import inert

COMPLETION_VARIABLE = "_TRIALBOOK_COMPLETE"

_remove_option = click.option("--remove", is_flag=True, help="Take it out again.")
_alert_option = click.option(
    "--alert", metavar="COMMAND", help="A shell line to run on a regression, or on no decision."
)


@click.group()
def install() -> None:
    """Write a pre-push hook, nightly timers or a GitHub workflow."""


@install.command()
@common.agent_option
@click.option("--set", "tags", metavar="TAG", multiple=True, help="The cases.  [default: smoke]")
@click.option("--all", "everything", is_flag=True, help="Every case, whatever its tags.")
@unattended.paths_option
@click.option("--chain", is_flag=True, help="Keep the hook that is there, and run it first.")
@_remove_option
def hook(tags: tuple[str, ...], everything: bool, remove: bool, **arguments: Any) -> None:
    """Stop a `git push` that makes the agent worse.

    The hook runs the gate if there is a baseline, and `run` if there is none.
    """
    if tags and everything:
        raise click.UsageError("give either --set or --all")
    tags = () if everything else tags or ("smoke",)
    _say((remove_hook() if remove else install_hook(tags=tags, **arguments)).lines())


@install.command()
@common.agent_option
@click.option("--at", default="03:00", metavar="HH:MM", help="In local time.  [default: 03:00]")
@_alert_option
@unattended.draw_option
@click.option("--name", metavar="NAME", help="For the units.  [default: the project's folder]")
@click.option("--out", "folder", metavar="DIR", help="[default: ~/.config/systemd/user]")
@_remove_option
def timer(remove: bool, name: str | None, folder: str | None, **arguments: Any) -> None:
    """Write systemd units for a nightly run and a monthly audit."""
    if remove:
        return _say(remove_timer(name=name, folder=folder).lines())
    return _say(install_timer(name=name, folder=folder, **arguments).lines())


@install.command()
@common.agent_option
@click.option("--set", "tags", metavar="TAG", multiple=True, help="Gate only cases with this tag.")
@unattended.paths_option
@click.option(
    "--source",
    metavar="URL|PATH",
    help="Where the runner gets trialbook.  [default: where this installation came from]",
)
@click.option("--setup", metavar="COMMAND", multiple=True, help="Installs what the agent needs.")
@click.option("--secret", "secrets", metavar="NAME", multiple=True, help="One more to pass on.")
@unattended.draw_option
@click.option("--nightly", is_flag=True, help="Also run the whole suite every night.")
@click.option("--at", default="03:00", metavar="HH:MM", help="In UTC.  [default: 03:00]")
@_alert_option
@_remove_option
def github(remove: bool, **arguments: Any) -> None:
    """Write a workflow that gates every pull request."""
    _say((remove_github() if remove else install_github(**arguments)).lines())


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, cases, tags, agents and runs.

    \b
    ~/.bashrc:    eval "$(trialbook completion bash)"
    ~/.zshrc:     eval "$(trialbook completion zsh)"
    config.fish:  trialbook completion fish | source
    """
    shell_complete(ctx.find_root().command, {}, "trialbook", COMPLETION_VARIABLE, f"{shell}_source")


def _say(lines: list[str]) -> None:
    common.print_lines(map(inert, lines))


COMMANDS = (install, *unattended.COMMANDS, completion)
