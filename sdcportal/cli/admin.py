"""`sdcportal admin`: looking after an installation, embedded or in production."""

import argparse
from typing import Any

PARTS = ["database", "broker", "storage", "keys", "sweeper"]
_STUDY = "the study's id, as in its address"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("admin", help="look after the portal: accounts, backups, keys and the audit trail")
    acts = parser.add_subparsers(required=True, metavar="ACT", dest="act")
    parser.set_defaults(handler=administer)

    def act(name: str, text: str, /, **arguments: str) -> Any:
        added = acts.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        for argument, meaning in arguments.items():
            added.add_argument(argument, metavar=argument.upper(), help=meaning)
        return added

    act("create", "make an administrator, and print the link to choose a password", email="their address")
    act("link", "print a new link for someone who was invited", email="their address")
    act("reset-2fa", "remove a second factor that was lost", email="its owner's address")
    act("coordinator", "give a study another coordinator", study=_STUDY, email="their address")
    act("verify", "check the audit trail's hash chain").add_argument(
        "--since", metavar="HASH", help="a hash that was noted earlier, and must still be in the chain"
    )
    act("rotate-keys", "seal everything under the first vault key")
    act("erase", "delete a study's confidential data for good", study=_STUDY, name="its name, to confirm")
    act("backup", "write the database and the files to one encrypted archive", file="a new file")
    act("restore", "fill an empty installation from a backup", file="the backup")
    act("health", "check what the portal needs").add_argument(
        "--only", dest="parts", nargs="+", choices=PARTS, default=PARTS
    )


def administer(options: argparse.Namespace) -> int:
    from sdcportal.cli.startup import open_database, set_up_django

    set_up_django()
    from apps.operations import commands

    if options.act != "health":
        open_database()
    arguments = {name: value for name, value in vars(options).items() if name not in ("act", "handler")}
    return getattr(commands, options.act.replace("-", "_"))(**arguments)
