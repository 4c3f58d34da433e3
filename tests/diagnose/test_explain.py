"""Each text is a tool's real message, in a report of our own making."""

import gzip
import io
import os
import pty
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from isaforge.base.errors import IsaforgeError
from isaforge.diagnose.explaining import explain_log
from isaforge.diagnose.logs import BLOCK_SIZE, MARGIN
from isaforge.diagnose.signs import catalogue
from support.packages import pack_wheel
from support.programs import DATA, isaforge, isaforge_json, run

CELERON = (DATA / "cpus" / "celeron-j1900.txt").read_text()
BASE_FLAGS = "flags : fpu tsc msr cx8 cmov clflush mmx fxsr sse sse2 lm pni cx16"
TENSORFLOW = (
    "F tensorflow/core/platform/cpu_feature_guard.cc:37] The TensorFlow library was compiled to "
    "use SSE4.1 instructions, but these aren't available on your machine."
)

# kind, text, and words that its diagnosis must hold
MESSAGES = [
    ("opencl-error", "clEnqueueNDRangeKernel failed with error code -4", "allocate memory"),
    ("opencl-error", "kernel returned -4 (CL_MEM_OBJECT_ALLOCATION_FAILURE)", "allocate memory"),
    ("exit-status", "Looking for OpenCL\nsetup.py failed with error code -4", "newer CPU"),
    ("illegal-instruction", "It stops with\nIllegal instruction (core dumped)", "run -- COMMAND"),
    ("illegal-instruction", ">>> import dlib as d\nIllegal instruction: 4", "isaforge fit --apply"),
    ("illegal-instruction", "zsh: illegal hardware instruction  python app.py", "newer CPU"),
    ("illegal-instruction", "Command 'x' died with <Signals.SIGILL: 4>.", "newer CPU"),
    (
        "illegal-instruction",
        "On my aarch64 board: Illegal instruction",
        "is aarch64, let a debugger",
    ),
    ("illegal-instruction", "PID: 41 (python)\nSignal: 4 (ILL)", "newer CPU"),
    ("illegal-instruction", "1/2 Test #1: sums ....***Exception: Illegal  0.12 sec", "newer CPU"),
    ("illegal-instruction", "Main process exited, code=dumped, status=4/ILL", "newer CPU"),
    ("illegal-instruction", ">>> from fast.io import read\nIllegal instruction", "is of fast,"),
    ("illegal-instruction", "$ python -c 'import fast; f()'\nIllegal instruction", "is of fast,"),
    ("illegal-instruction", "It dies when I import anything\nIllegal instruction", "-- COMMAND"),
    ("illegal-instruction", ">>> import os\nIllegal instruction", "-- COMMAND"),
    (
        "illegal-instruction",
        "# Illegal instruction\n" + "\n" * 30 + "Program received signal SIGILL, Illegal "
        "instruction.\n0x00007f0012345678 in warm_up () from /v/site-packages/libfast.so.2",
        "The instruction is in libfast.so.2.",
    ),
    ("exit-status", "worker exited with code 132", "Exit status 132"),
    ("exit-status", "web   Exited (132) 3 seconds ago", "Exit status 132"),
    ("exit-status", '"ExitCode": 132,', "Exit status 132"),
    ("exit-status", "The command returned a non-zero code: 132", "Exit status 132"),
    ("exit-status", "$ echo $?\n132\n", "Exit status 132"),
    ("exit-status", "132\n", "Exit status 132"),
    ("exit-status", "returned non-zero exit status -4.", "Exit status -4"),
    ("exit-status", "CompletedProcess(args='x', returncode=-4)", "Exit status -4"),
    ("windows-status", "Process finished with exit code -1073741795 (0xC000001D)", "audit --cpu"),
    ("windows-status", "exception 0xc000001d (Illegal Instruction)", "STATUS_ILLEGAL_INSTRUCTION"),
    ("windows-status", "Faulting module name: a.dll\nException code: 0xc000001d", "is in a.dll"),
    ("windows-status", "Kernel died, ExitCode: 3221225501", "STATUS_ILLEGAL_INSTRUCTION"),
    (
        "kernel-trap",
        "[ 88.1] traps: python3[412] trap invalid opcode ip:7f11a2b3c4d5 sp:7ffc00112233 error:0 "
        "in libfast.so.2[7f11a2000000+1c2000]",
        "The instruction is in libfast.so.2.",
    ),
    (
        "kernel-trap",
        "traps: App::Load 2[7] trap invalid opcode ip:55aa sp:7ffe\nerror:0\n in app[55+6a]",
        "The process was App::Load 2. The instruction is in app.",
    ),
    (
        "fault-handler",
        "Fatal Python error: Illegal instruction\n\nThread 0x01 (most recent call first):\n"
        '  File "/v/site-packages/zmq/poll.py", line 1 in poll\n\n'
        "Current thread 0x02 (most recent call first):\n"
        '  File "<frozen importlib._bootstrap>", line 241 in _call_with_frames_removed\n'
        '  File "/v/site-packages/fastmath/core.py", line 3 in <module>\n'
        '  File "/v/site-packages/app/main.py", line 1 in <module>\n'
        "Illegal instruction (core dumped)\n",
        "package in the traceback is fastmath",
    ),
    ("fault-handler", "Windows fatal exception: code 0xc000001d", "newer CPU"),
    (
        "dll-initialisation",
        '  File "C:\\py\\Lib\\site-packages\\fastmath\\core.py", line 3\nImportError: DLL load '
        "failed: A dynamic link library (DLL) initialization routine failed.",
        "Visual C++",
    ),
    (
        "build-tool",
        "$ bazel build --config=opt //:all\nINFO: a\nINFO: b\nINFO: c\nERROR: BUILD:9:1: "
        "Genrule a.pb.h failed (Exit -1073741795): protoc.exe failed: error executing command",
        "The text shows --config=opt.",
    ),
    (
        "build-tool",
        "/bin/bash: line 1: 77 Illegal instruction (core dumped) bazel-out/k8-opt/bin/nasm -DPIC",
        "The tool is nasm.",
    ),
    ("build-tool", "ERROR: BUILD:3:1: Executing genrule //:gen failed (Exit 132)", "--host_copt"),
    (
        "build-step",
        "cc -mavx -o gen gen.c\n./gen > t.h\nmake: *** [Makefile:4: t.h] Error 132",
        "The text shows -mavx.",
    ),
    (
        "msvc-ignored-flag",
        "cl : Command line warning D9002 : ignoring unknown option '/arch:SSE2'",
        "MSVC ignored /arch:SSE2",
    ),
    ("tensorflow-requires", f"{TENSORFLOW}\nAborted (core dumped)", "requires SSE4.1"),
    (
        "tensorflow-requires",
        "It says: compiled to use AVX instructions, but these aren't available on your machine",
        "requires AVX",
    ),
    (
        "tensorflow-could-be-faster",
        "to use the following CPU instructions in performance critical operations:  AVX AVX2",
        "The CPU has AVX, AVX2,",
    ),
    (
        "tensorflow-could-be-faster",
        "Your CPU supports instructions that this TensorFlow binary was not compiled to use: "
        "AVX2 FMA\nIs this bad?",
        "The CPU has AVX2, FMA,",
    ),
    (
        "tensorflow-could-be-faster",
        "The TensorFlow library wasn't compiled to use SSE3 instructions, but these are available",
        "The CPU has SSE3,",
    ),
    (
        "tensorflow-could-be-faster",
        "This TensorFlow binary is optimized to use available CPU instructions in "
        "performance-critical operations.\nTo enable the following instructions: AVX2 FMA, in",
        "The CPU has AVX2, FMA,",
    ),
    (
        "numpy-requires",
        "RuntimeError: NumPy was built with baseline optimizations: \n(X86_V2) but your machine "
        "doesn't support:\n(X86_V2).",
        'pip install "numpy<2.4"',
    ),
    (
        "numpy-requires",
        "NumPy was built with baseline optimizations: \n(SSE SSE2 SSE41 AVX) but your machine "
        "doesn't support:\n(SSE41 AVX).",
        "It misses SSE4.1, AVX.",
    ),
    (
        "polars-requires",
        "RuntimeWarning: Missing required CPU features.\n\nThe following required CPU features "
        "were not detected:\n    sse4.1, avx2, fma\nContinuing to use this version of Polars on "
        "this processor will likely result in a crash.\nIllegal instruction (core dumped)",
        "It misses SSE4.1, AVX2, FMA.",
    ),
    ("jax-requires", "This version of jaxlib was built using AVX instructions", "requires AVX"),
    (
        "bundle-requires",
        "ImportError: select 1.0 cannot run on this CPU: its lowest build (x86-64-v3) needs AVX, "
        "AVX2, which this CPU lacks or its operating system has turned off.",
        "even the lowest needs AVX, AVX2.",
    ),
    ("glibc-requires", "Fatal glibc error: CPU does not support x86-64-v2", "built for x86-64-v2"),
    ("loader-refused", "./app: CPU ISA level is lower than required", "isaforge audit ./app"),
    (
        "go-requires",
        "This program can only be run on AMD64 processors with v3 microarchitecture support.",
        "built for x86-64-v3",
    ),
    (
        "cuda-no-kernel-image",
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        "isaforge audit --gpu",
    ),
    (
        "cuda-capability",
        "Ignoring visible gpu device (device: 0, name: Quadro K2000) with Cuda compute capability "
        "3.0. The minimum required Cuda capability is 3.5.",
        "The card has 3.0. The package needs at least 3.5.",
    ),
    (
        "cuda-capability",
        "Found GPU0 Tesla K20 which is of cuda capability 3.5.\n    PyTorch no longer supports "
        "this GPU because it is too old.\n    The minimum cuda capability supported by this "
        "library is 3.7.",
        "The card has 3.5. The package needs at least 3.7.",
    ),
    (
        "cuda-capability",
        "GeForce GT 710 with CUDA capability sm_35 is not compatible with the current PyTorch\n"
        "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        "isaforge audit --gpu 3.5",
    ),
    (
        "cuda-capability-range",
        "Found GPU0 Quadro P400 which is of cuda capability 6.1.\n    Minimum and Maximum cuda "
        "capability supported by this version of PyTorch is\n    (7.0) - (12.0)",
        "The card has 6.1, and the build is for 7.0 to 12.0.",
    ),
    (
        "unsupported-wheel",
        "ERROR: fast-1.0-cp36-cp36m-win_amd64.whl is not a supported wheel on this platform.",
        "Python cp36, ABI cp36m and platform win_amd64",
    ),
    (
        "variant-wheel",
        "ERROR: Invalid build number: cp311 in 'fast-1.0-cp311-cp311-linux_x86_64-x86_64_v3'",
        "isaforge wheel install",
    ),
    ("other-crash", "Segmentation fault (core dumped)", "not of an illegal instruction"),
]


def explained(text):
    return explain_log(io.BytesIO(text.encode() if isinstance(text, str) else text), "log")


def kinds(text):
    return [diagnosis.kind for diagnosis in explained(text).diagnoses]


def all_that_is_said(text):
    (diagnosis,) = explained(text).diagnoses
    return " ".join([diagnosis.title, *diagnosis.cause, *diagnosis.next_steps])


@pytest.mark.parametrize(("kind", "text", "words"), MESSAGES, ids=[case[0] for case in MESSAGES])
def test_a_known_message_gets_one_diagnosis_with_a_next_step(kind, text, words):
    assert kinds(text) == [kind]
    assert words in all_that_is_said(text)
    assert explained(text).diagnoses[0].next_steps


def test_every_sign_has_a_message_above():
    assert {sign.id for sign in catalogue().signs} == {kind for kind, _, _ in MESSAGES}


@pytest.mark.parametrize(
    "message",
    [
        "Ungültiger Maschinenbefehl (Speicherabzug geschrieben)",
        "Instruction non permise (core dumped)",
        "Instrucción ilegal (`core' generado)",
        "Instrução ilegal (imagem do núcleo gravada)",
        "Istruzione non consentita (core dump creato)",
        "Błędna instrukcja (zrzut pamięci)",
        "Недопустимая инструкция (стек памяти сброшен на диск)",
        "Otillåten instruktion (minnesutskrift skapad)",
        "Ακατάλληλη εντολή",
        "非法指令 (核心已转储)",
        "명령어가 잘못됨",
    ],
)
def test_the_shells_message_is_known_in_other_languages(message):
    assert kinds(f"$ python app.py\n{message}\n") == ["illegal-instruction"]


@pytest.mark.parametrize(
    "message",
    [
        "Eine DLL-Initialisierungsroutine ist fehlgeschlagen.",
        "Une routine d\u2019initialisation d\u2019une bibliothèque de liens dynamiques (DLL)",
        "Error en una rutina de inicialización de biblioteca de vínculos dinámicos (DLL).",
        "Uma rotina de inicialização da biblioteca de vínculo dinâmico (DLL) falhou.",
        "Произошел сбой в программе инициализации библиотеки динамической компоновки (DLL).",
        "动态链接库(DLL)初始化例程失败。",
        "動態連結程式庫 (DLL) 初始化例行程序失敗。",
    ],
)
def test_windows_message_is_known_in_other_languages(message):
    assert kinds(f"ImportError: DLL load failed: {message}") == ["dll-initialisation"]


def test_a_test_runner_is_not_blamed_for_the_code_that_it_called():
    text = (
        "Fatal Python error: Illegal instruction\n\nCurrent thread 0x02 (most recent call first):\n"
        '  File "/home/me/project/test_sums.py", line 24 in test_sums\n'
        '  File "/v/lib/python3.12/site-packages/pluggy/_callers.py", line 103 in _multicall\n'
    )
    assert "pluggy" not in all_that_is_said(text)


@pytest.mark.parametrize(
    "text",
    [
        "collected 132 items in 0.132 s; offset -4",
        'File "app.py", line 132, in main',
        "exit code 1320, exit code 132.5, exit status -42, status -4.5",
        "CUDA error: an illegal instruction was encountered",
        "cl : Command line warning D9002 : ignoring unknown option '-std=c99'",
        "gcc -mavx2 -c protoc.c",
        "The Sigillum library was installed",
        "This module was compiled to use NumPy 1.x instructions",
        "It says that it was compiled to use ... instructions",
        CELERON,
    ],
)
def test_nothing_is_guessed(text):
    assert kinds(text) == []


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.encode("utf-16"),
        lambda text: "".join(f"> {word}\r\n" for word in text.split()),
        lambda text: text.replace("SSE4.1", "\x1b[1;31mSSE4.1\x1b[0m"),
        lambda text: f"\0\0\0{text}".encode() + b"\xff",
        lambda text: '{"log": "' + text.replace(" to ", " to\\n") + '"}',
    ],
    ids=["UTF-16", "quoted and wrapped", "coloured", "stray bytes", "JSON"],
)
def test_a_message_is_found_however_it_was_saved(spoil):
    assert explained(spoil(TENSORFLOW)).diagnoses[0].features == {"sse4_1"}


def test_the_gravest_comes_first_and_a_notice_alone_is_no_finding():
    notice = "this TensorFlow binary was not compiled to use: AVX2\n"
    assert kinds(notice + TENSORFLOW) == ["tensorflow-requires", "tensorflow-could-be-faster"]
    assert not explained(notice).has_finding


def test_crashes_in_two_packages_are_two_diagnoses():
    text = "import one\nIllegal instruction\nimport two\nIllegal instruction\n"
    assert [each.details["module"] for each in explained(text).diagnoses] == ["one", "two"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"Illegal instruction\n{CELERON}", "x86-64-v2 CPU, which lacks AVX, AVX2"),
        (f"{BASE_FLAGS}\n\n{TENSORFLOW}", "indeed lacks SSE4.1"),
        (f"{CELERON}\n\n{TENSORFLOW}", "another machine's"),
        (f"{BASE_FLAGS} hypervisor\n\n{TENSORFLOW}", "this is a virtual machine, which may be"),
    ],
    ids=["no feature named", "agree", "disagree", "virtual"],
)
def test_cpu_flags_in_the_text_are_used(text, words):
    assert words in all_that_is_said(text)


@pytest.mark.parametrize("edge", [BLOCK_SIZE, BLOCK_SIZE - MARGIN, 2 * BLOCK_SIZE - MARGIN])
def test_a_message_and_flags_across_the_edge_of_a_block_are_read_whole(edge):
    for shift in range(0, 400, 37):
        text = "\n" * (edge - shift) + f"{TENSORFLOW}\n{CELERON}" + "\n" * BLOCK_SIZE
        explanation = explained(text)
        assert explanation.diagnoses[0].evidence == ((edge - shift + 1, TENSORFLOW),)
        assert explanation.cpu.level == 2


def test_memory_does_not_grow_with_the_log():
    line = b"step 17: Illegal instruction, exit code 132 " + b"x" * 5000
    log = io.BytesIO(line * 2000)
    catalogue()
    tracemalloc.start()
    explanation = explain_log(log, "log")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert explanation.has_finding
    assert peak < len(log.getvalue()) / 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "log is empty"),
        (b" \r\n", "log is empty"),
        (bytes(100), "log is binary"),
        (Path(sys.executable).read_bytes()[:9000] + b"Illegal instruction", "log is binary"),
        (gzip.compress(Path(__file__).read_bytes()), "log is binary"),
    ],
    ids=["empty", "blank", "zeros", "program", "gzip"],
)
def test_what_is_no_log_is_refused(content, message):
    with pytest.raises(IsaforgeError, match=message):
        explained(content)


def test_what_pip_really_says_is_known(tmp_path):
    def refusal(**wheel):
        pip = [sys.executable, "-m", "pip", "install", "--dry-run", "--no-index"]
        return run(*pip, pack_wheel(tmp_path, {}, **wheel), status=1).stderr

    assert kinds(refusal(tag="cp27-cp27m-win32")) == ["unsupported-wheel"]
    assert kinds(refusal(label="x86_64_v3")) == ["variant-wheel"]


def test_what_pythons_fault_handler_really_says_is_known(python_with_fastmath):
    crash = run(python_with_fastmath, "-X", "faulthandler", "-c", "import fastmath", status=-4)
    assert explained(crash.stderr).diagnoses[0].details == {"module": "fastmath"}


def test_the_json_holds_many_diagnoses_and_the_cpu():
    named = {kind: text for kind, text, _ in MESSAGES if "status" not in kind}
    del named["cuda-no-kernel-image"]
    text = ("\n" * 700).join([CELERON, *named.values()])
    document = isaforge_json("explain", "explain", input=text, status=1)
    assert {each["kind"] for each in document["diagnoses"]} == named.keys()
    assert document["cpu"]["level"] == 2


def test_markup_control_characters_and_secrets_in_a_log_do_not_get_through(tmp_path):
    log = tmp_path / "log"
    log.write_text(
        "[red]{module}\x1b]0;t\x07 https://me:secret@example.org/x Illegal instruction\n"
    )
    report = isaforge("explain", log, status=1).stdout
    assert "line 1: [red]{module}\\x1b]0;t\\x07 https://example.org/x Illegal" in report


def test_a_log_with_nothing_known_is_said_to_be_that():
    assert "Nothing that isaforge knows" in isaforge("explain", "-", input="all is well").stdout


def test_a_log_that_cannot_be_read_is_not_clean():
    message = isaforge("explain", "Illegal instruction", status=2).stderr
    assert "No such file" in message
    assert "pipe in the text itself" in message


@pytest.mark.parametrize("code", ["132", "-4", "-1073741795", "0xC000001D"])
def test_an_exit_code_may_stand_in_place_of_a_log(code):
    assert "illegal" in isaforge("explain", code, status=1).stdout.lower()


def test_a_file_named_like_a_code_is_read_and_a_wrong_option_is_named(tmp_path):
    (tmp_path / "132").write_text("all is well")
    assert "Nothing that isaforge knows" in isaforge("explain", "132", cwd=tmp_path).stdout
    assert "No such option" in isaforge("explain", "--jsno", status=2).stderr
    assert "No such file" in isaforge("explain", "20261", status=2).stderr


def test_one_ctrl_d_ends_a_paste():
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"Illegal instruction\n\x04")
    command = [sys.executable, "-m", "isaforge", "explain"]
    result = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert "line 1: Illegal instruction" in result.stdout
