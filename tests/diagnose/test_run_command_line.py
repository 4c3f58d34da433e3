import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.diagnose.running import run_command
from isaforge.isa.parse import parse_cpu
from isaforge.tracing.launch import Launch
from isaforge.tracing.tracer import kill
from support.compile import compile_c
from support.programs import DATA, isaforge, run, validated

RUN = [sys.executable, "-m", "isaforge", "run"]
WITH_AND_WITHOUT_A_CPU = pytest.mark.parametrize(
    "cpu", [[], ["--cpu", "core2"]], ids=["host", "core2"]
)
CELERON = DATA / "cpus" / "celeron-j1900.txt"


@contextmanager
def started(*command, **options):
    """`isaforge run`, once its command has printed a first line, which is yielded too."""
    with subprocess.Popen(
        [*RUN, *command], stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def state_of(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_input_output_and_status_are_the_commands_own():
    result = isaforge("run", "sh", "-c", "cat; echo oops >&2; exit 7", input="--json\n", status=7)
    assert (result.stdout, result.stderr) == ("--json\n", "oops\n")


@WITH_AND_WITHOUT_A_CPU
def test_the_command_inherits_what_it_would_without_isaforge(cpu):
    report = "env | grep -v ^_=; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    caller = ["env", "-i", "sh", "-c", 'trap "" HUP; exec 7</dev/null; "$@"', "sh"]
    assert (
        run(*caller, *RUN, *cpu, "sh", "-c", report).stdout
        == run(*caller, "sh", "-c", report).stdout
    )


@pytest.mark.parametrize("name", ["TERM", "INT", "USR1"])
@WITH_AND_WITHOUT_A_CPU
def test_a_signal_reaches_the_command(name, cpu):
    script = f"trap 'exit 5' {name}; echo ready; while :; do sleep 0.01; done"
    with started(*cpu, "sh", "-c", script) as (process, _):
        process.send_signal(signal.Signals[f"SIG{name}"])
        assert process.wait(30) == 5


@WITH_AND_WITHOUT_A_CPU
def test_ctrl_c_at_a_terminal_arrives_once(cpu):
    code = (
        "import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print(flush=True);"
        "signal.sigwait([2]); print('twice' if signal.sigtimedwait([2], 0.3) else 'once')"
    )
    keyboard, terminal = pty.openpty()

    def take_terminal():
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    options = {"start_new_session": True, "preexec_fn": take_terminal}
    with started(*cpu, sys.executable, "-c", code, **options) as (process, _):
        os.write(keyboard, b"\x03")
        assert (process.stdout.read(), process.wait(30)) == ("once\n", 0)
    os.close(keyboard)
    os.close(terminal)


@WITH_AND_WITHOUT_A_CPU
def test_it_stops_and_continues_with_the_command(cpu):
    options = {"stdin": subprocess.PIPE, "process_group": 0}
    with started(*cpu, "sh", "-c", "echo $$; exec cat", **options) as (process, child):
        os.killpg(process.pid, signal.SIGTSTP)
        wait_until(lambda: state_of(process.pid) == "T")
        assert state_of(child) in "tT"
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate("awake\n", timeout=30)[0] == "awake\n"


@WITH_AND_WITHOUT_A_CPU
def test_killing_isaforge_kills_the_command(cpu):
    with started(*cpu, "sh", "-c", "echo $$; exec sleep 100") as (process, child):
        process.kill()
        wait_until(lambda: state_of(child) == "Z")


@WITH_AND_WITHOUT_A_CPU
def test_the_status_survives_a_caller_that_ignores_its_children(cpu):
    def ignore_children():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    isaforge("run", *cpu, "sh", "-c", "exit 7", preexec_fn=ignore_children, status=7, timeout=120)


def test_a_daemon_is_neither_waited_for_nor_killed():
    with started("sh", "-c", "sleep 100 >/dev/null & echo $!") as (process, daemon):
        assert process.wait(30) == 0
    wait_until(lambda: state_of(daemon) == "S")
    kill(int(daemon))


def test_a_daemon_goes_on_as_that_cpu_after_isaforge_has_ended():
    script = "exec 3<&0; (read go <&3; grep -m1 'model name' /proc/cpuinfo) & echo started"
    options = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with started("--cpu", "core2", "sh", "-c", script, **options) as (process, _):
        assert process.wait(60) == 0
        assert process.communicate("go\n", timeout=30)[0] == "model name\t: core2\n"


def test_ctrl_c_leaves_no_process_behind():
    script = "sh -c 'echo $$ $(grep TracerPid /proc/$$/status); exec sleep 100' | cat"
    with started("--cpu", "core2", "sh", "-c", script, process_group=0) as (process, line):
        sleeper, _, tracer = line.split()
        # Its own group, as a terminal would.
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT
    assert (state_of(sleeper), state_of(tracer)) == ("Z", "Z")


def test_keeping_going_lists_all_and_is_a_finding(tmp_path):
    source = (
        'int main(void) { __asm__("popcnt %eax, %ecx; pmulld %xmm0, %xmm1; lzcnt %eax, %ecx"); }'
    )
    command = ["--cpu", "core2", "--keep-going", compile_c(tmp_path, source, name="sums")]
    report = isaforge("run", *command, status=1).stderr
    assert "sums would have crashed: it uses SSE4.1, POPCNT" in report
    assert "sums ran LZCNT" in report
    document = validated("run", isaforge("run", "--json", *command, status=1).stdout)
    assert [crash["missing"] for crash in document["crashes"]] == [["popcnt"], ["sse4_1"]]
    assert (document["status"], document["emulated"], document["kept_going"]) == (0, False, True)


@pytest.mark.parametrize(
    "options", ["--emulate", "--keep-going", "--cpu v1 --emulate --keep-going"]
)
def test_options_that_make_no_sense_together_are_refused(options):
    assert options.split()[-1] in isaforge("run", *options.split(), "true", status=2).stderr


def test_the_report_names_package_library_symbol_instruction_and_cpu(python_with_fastmath):
    command = [python_with_fastmath, "-c", "print('started', flush=True); import fastmath"]
    result = isaforge("run", "--cpu", CELERON, "--", *command, status=132)
    assert result.stdout == "started\n"
    for part in [
        "fastmath 2.1 requires",
        "fastmath/libfast.so",
        "warm_up",
        "(x86-64-v2)",
        "SSE4.2",
    ]:
        assert part in result.stderr
    assert result.stderr.splitlines()[-1].startswith("  Next: ")


def test_json_has_standard_output_to_itself(python_with_fastmath, too_new):
    command = [python_with_fastmath, "-c", "print('noise', flush=True); import fastmath"]
    result = isaforge("run", "--json", *command, status=132)
    (crash,) = validated("run", result.stdout)["crashes"]
    assert (crash["package"]["name"], crash["missing"]) == ("fastmath", [too_new[0]])
    assert result.stderr == "noise\n"


def test_the_audit_that_a_pass_suggests_is_for_the_same_cpu():
    report = isaforge("run", "--cpu", CELERON, "true").stderr
    spelled = report.rpartition("isaforge audit --cpu ")[2].strip()
    assert parse_cpu(spelled).features == parse_cpu(str(CELERON)).features


def test_an_emulated_pass_says_what_it_cannot_show(qemu):
    report = isaforge("run", "--cpu", "v4", "--emulate", "true").stderr
    assert "QEMU cannot emulate AVX512F" in report
    assert "in the code that this command ran" in report


def test_a_crash_of_another_kind_is_called_that(crasher):
    report = isaforge("run", crasher, "segfault", status=139).stderr
    assert "died of SIGSEGV, which is not an illegal instruction" in report


def test_a_files_name_stays_text(crasher, tmp_path):
    program = shutil.copy(crasher, tmp_path / os.fsdecode(b"[red]\x1b[2J\n\xff x"))
    report = isaforge("run", program, "crash", status=132).stderr
    assert "[red]\\x1b[2J\\n" in report
    assert "too_new" in report
    assert "\x1b" not in report


@pytest.mark.parametrize(
    ("content", "mode", "message"),
    [
        (None, 0, "no such command"),
        (b"#!/bin/sh\n", 0o644, "Permission denied"),
        (b"#!/moved/python\n", 0o755, "its interpreter /moved/python does not exist"),
        (b"#!/bin/sh\r\n", 0o755, "Windows line ends"),
        (b"\0\1\2", 0o755, "Exec format error"),
    ],
)
def test_a_command_that_cannot_start_is_said_to_be_that(tmp_path, content, mode, message):
    if content:
        (tmp_path / "tool").write_bytes(content)
        (tmp_path / "tool").chmod(mode)
    assert message in isaforge("run", tmp_path / "tool", status=2).stderr


@pytest.mark.parametrize(
    ("word", "remedy"),
    [
        ("tool", "write ./tool"),
        ("THREADS=1", "begin the command with `env`"),
        ("python app.py", "separate words"),
        ("./", "name a program"),
    ],
)
def test_a_slip_in_the_command_is_named(tmp_path, word, remedy):
    (tmp_path / "tool").touch()
    with pytest.raises(IsaforgeError) as refusal:
        run_command([word], launch=Launch(cwd=tmp_path))
    assert remedy in refusal.value.remedy


# A process has one tracer at most, so under a first `run` a second really cannot trace.
def test_without_tracing_the_environment_is_audited(python_with_fastmath, too_new):
    command = [python_with_fastmath, "-c", "import fastmath"]
    result = isaforge("run", *RUN, "--json", *command, status=132)
    document = validated("run", result.stdout)
    (suspect,) = document["audit"]["suspects"]
    assert (suspect["name"], suspect["missing"]) == ("fastmath 2.1", [too_new[0]])
    assert "could not be traced" in result.stderr
    assert "Suspect: fastmath 2.1" in isaforge("run", *RUN, *command, status=132).stderr


def test_without_tracing_an_emulated_script_is_never_called_passed(qemu, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh -e\nwhile read -r line; do echo $line; done </proc/cpuinfo\n")
    script.chmod(0o755)
    result = isaforge("run", *RUN, "--json", "--cpu", "core2", script)
    assert "model name : core2" in result.stderr
    document = validated("run", result.stdout)
    assert (document["outcome"], document["method"]) == ("inconclusive", "qemu")
    assert "does not allow ptrace" in document["fallback"]
