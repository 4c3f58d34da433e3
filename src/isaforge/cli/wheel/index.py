"""`isaforge wheel index`"""

from pathlib import Path

import click

from isaforge.cli.shared import EXISTING_FOLDER, example, json_option


@click.command("index", epilog=example("isaforge wheel index wheels"))
@click.argument("folder", type=EXISTING_FOLDER)
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Write variants.json and a static index for a folder of wheels.

    Each release with labelled wheels gets its NAME-VERSION-variants.json in FOLDER, and the index
    goes to FOLDER/simple. Any web server can serve FOLDER.
    """
    from isaforge.report.document import print_json
    from isaforge.report.wheels.files import index_document, show_index
    from isaforge.wheels.index import index_folder

    index = index_folder(folder)
    if as_json:
        print_json(index_document(index))
    else:
        show_index(index)
