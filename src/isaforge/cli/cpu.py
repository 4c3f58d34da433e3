"""`isaforge cpu`"""

import click

from isaforge.cli.shared import complete_cpu, example, json_option


@click.command(
    "cpu",
    epilog=example(
        "isaforge cpu",
        "isaforge cpu nehalem v2+avx node17.txt",
        "ssh node17 lscpu | isaforge cpu -",
    ),
)
@click.argument("names", nargs=-1, metavar="[CPU]...", shell_complete=complete_cpu)
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """Show what a CPU, or a fleet, can run.

    Here and in every command, a CPU is `host` (the default); a level (v2); an archspec name
    (nehalem); a CPU type of QEMU or Proxmox (kvm64, x86-64-v2-AES); any of these with features
    added or taken away (v2+avx, haswell-aes); a file that holds a report such as the output of
    lscpu, sysctl, Coreinfo or `isaforge cpu --json`; or `-` for standard input.
    """
    from isaforge.isa.parse import common_cpu, parse_cpus
    from isaforge.report.cpu import cpu_document, show_cpus
    from isaforge.report.document import print_json

    cpus = [cpu for name in names or ["host"] for cpu in parse_cpus(name)]
    common = common_cpu(cpus)
    if as_json:
        print_json(cpu_document(cpus, common))
    else:
        show_cpus(cpus, common)
