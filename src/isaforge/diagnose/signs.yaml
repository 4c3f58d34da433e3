# What `isaforge explain` recognises. signs.py says what each key means.
#
# Patterns ignore case. A space in one stands for any gap between words, a line break and the marks
# of a quotation included. What a named group captures can be used as {name}, and a sentence is left
# out when it names something that the text did not hold.

# Facts that count wherever in the text they stand.
clues:
  - id: compiler-flag
    cues: [-mavx, -mfma, -march=, "arch:avx", --config=opt, target-cpu=]
    patterns:
      - (?P<flag>-mavx\w*|-mfma\b|-march=native|[/-]arch:AVX\w*|--config=opt\b|target-cpu=native)
  - id: other-architecture
    cues: [aarch64, armv7l]
    patterns:
      - (?P<architecture>aarch64|armv7l)\b

# For a text that shows itself to be from one of these. On Arm, the steps here are the only ones.
machines:
  arm:
    cause:
      - The text is from an Arm machine, and isaforge covers only x86-64.
      - A common cause there is code for ARMv8.1 or later on an ARMv8.0 CPU, such as a Raspberry Pi 4's.
    next:
      - "try an earlier release of {project}, or a build that is made for that board"
      - "let a debugger name the library and the instruction: gdb -ex run -ex bt -ex 'x/i $pc' --args COMMAND"
  rosetta:
    cause:
      - The program is x86-64 code under Rosetta on Apple Silicon, which has no AVX-512, and before macOS 15 no AVX.
    next:
      - "install a Python for arm64 and the packages again; this must then print arm64: python -c \"import platform; print(platform.machine())\""
  macos: &without-run
    next:
      - "on that machine, list the packages that need more than its CPU has: isaforge audit --cpu host"
  windows: *without-run

signs:
  # An illegal instruction, and no more said.

  - id: illegal-instruction
    severity: fatal
    title: A program died of an illegal instruction
    cues: [instru, sigill, signal, sig=4, 4/ill, (ill), "*exception", istruzione, maschinenbefehl, käsky,
           utasítás, ukaz, inštrukcia, yönerge, miskomando, lệnh, инструк, інструк, прадпісаньне,
           εντολή, 명령어, 指令]
    patterns:
      - illegal (?:hardware )?instruction(?! was encountered)
      - \bSIGILL\b|\bEXC_BAD_INSTRUCTION\b|\bsig=4\b
      - >-
        (?:\b(?:by|with|from|received|caught|on|to|got|fatal)|exit\w*|term\w*)[\s_:-]{0,3}signal(?: number)?["']?[\s:=(]{1,3}(?:some\()?0?4(?![\w-]|[.,:/]\d)
      # systemctl's, coredumpctl's and CTest's words for it.
      - 'status=4/ILL|signal: 4 \(ILL\)|\*\*\*Exception: Illegal\b'
      # strsignal(3), as the GNU C Library translates it.
      - ung.ltiger maschinenbefehl|instruction non permise|istruzione non consentita
      - instrucci.n (?:ilegal|non permitida)|instru..o ilegal|la instrucció no és permesa
      - ongeldige instructie|otill.ten instruktion|ulovlig instruk(?:tion|sjon)|virheellinen käsky
      - błędna instrukcja|nedovolená instrukce|neprípustná inštrukcia|nedovoljen ukaz
      - nepropisna instrukcija|netaisyklinga instrukcija|érvénytelen utasítás|yönerge kuraldışı
      - instruksi tidak legal|chỉ lệnh không hợp lệ|miskomando|ακατάλληλη εντολή
      - недопустимая инструкция|помилкова інструкція|незаконна инструкция|неисправна инструкција
      - недапушчальнае прадпісаньне|명령어가 잘못됨|非法指令|無效指令
    before:
      # A statement on a line of its own, after a prompt or after -c, and not the word in a sentence.
      - &last-import >-
        (?m)(?:^|>>>|\]:|-c\s+["'])[^\S\n]*(?:from(?=\s\S+\simport\s)|import(?=\s[\w.]+(?:\sas\s\w+)?[^\S\n]*(?:["';]|$)))\s(?P<module>[a-z]\w*)
    after: &where-it-struck
      # The innermost frame, as a Java error file, coredumpctl, a macOS report, lldb and gdb show it.
      - '[\s\S]{0,900}?problematic frame:\W+C\s+\[(?P<library>[\w.+-]+)\+0x'
      - '[\s\S]{0,2500}?#0\s+0x\w+\s[^\n]{0,400}?\((?P<library>[\w.+-]+)\s\+\s0x'
      - '[\s\S]*?thread \d+ crashed[^\n]*\s+0\s+(?P<library>[\w.+-]+)\s+0x'
      - '[\s\S]{0,400}?frame\s#0:\s0x\w+\s(?P<library>[\w.+-]+)`'
      - >-
        [^\n]{0,60}(?:\s+\[[^\n]*\])?\s+(?:#0\s+)?0x\w+ in [^\n]{1,3000}?\) from
        (?P<path>\S+\.(?:so[\d.]*|dll|pyd))(?!\S)
      # The instruction, which gdb marks with => and lldb with ->.
      - '[\s\S]*?\n[>\s]*(?:=>|->)\s+0x\w+(?:\s<[^\n]*>)?:[^\S\n]+(?:(?:[\da-f]{2}[^\S\n])+\s*)?(?P<instruction>[a-z][^\n;]{2,90})'
    yields_to: [build-tool, build-step, fault-handler, kernel-trap, tensorflow-requires,
                polars-requires, windows-status]
    lacks_features: true
    cause: &unnamed-cause
      - Nearly always, a library in it was compiled for a newer CPU than the one that ran it.
      - The instruction is in {library}.
      - That file belongs to {project}.
      - The instruction is `{instruction}`.
      - It needs {features}.
      - The last import before it is of {module}, which may load other packages in turn.
      - The text mentions {architecture}, and isaforge knows only x86-64.
    next: &run-it
      - "if that machine is {architecture}, let a debugger name the library: gdb -ex run -ex bt --args COMMAND"
      - 'on that machine, name the library and the feature: isaforge run -- python -c "import {module}"'
      - "on that machine, name the library and the feature: isaforge run -- COMMAND"

  - id: exit-status
    severity: fatal
    title: Exit status {status} means an illegal instruction
    cues: ["132", "-4"]
    patterns:
      - >-
        (?:(?:exit|return|non-zero|error|with)[-_\s]?(?:code|value)|status|exit(?:ed|s)?|returned|\brc|\]\serror|\$\?)(?:
        (?:is|was|of|with))?["'`*:=,(\s]{1,8}(?P<status>132|-4)(?![\w-]|[.,:/]\d)
      - \A\s*(?P<status>132|-4)\s*\Z
    before: [*last-import]
    yields_to: [illegal-instruction, build-tool, build-step, fault-handler, kernel-trap,
                tensorflow-requires, polars-requires]
    lacks_features: true
    cause: *unnamed-cause
    next: *run-it

  - id: windows-status
    severity: fatal
    title: Exit code {status} is Windows' STATUS_ILLEGAL_INSTRUCTION
    cues: [c000001d, "1073741795", "3221225501"]
    patterns:
      - (?<!\w)(?P<status>(?:0x)?c000001d|-?1073741795|3221225501)\b
    before:
      # The event log and Windows Error Reporting, in any language: a module's name, then its version.
      - (?a:(?P<library>\b[\w.+-]{1,99}\.(?:dll|pyd))\b)[\s\S]{0,60}?\d+\.\d+\.\d+\.\d+
      - fault(?:ing)? module name:\s+(?P<library>[\w.+-]+)
      # Visual Studio.
      - at 0x\w+ \((?P<library>[\w.+-]+)\) in
      - *last-import
    after:
      - '[\s\S]{0,700}?(?P<path>[a-z]:\\[^\n<]*?site-packages\\[^\n<]*?\.(?:dll|pyd))\b'
      # WinDbg.
      - '[\s\S]{0,400}?\n(?P<library>[\w.]+)(?:![^\n]+|\+0x\w+):\s+[\da-f`]{8,17}\s[\da-f]+\s+(?P<instruction>[a-z][^\n]{2,60}?)(?=\s\w\w:|\n|$)'
    yields_to: [build-tool, build-step, fault-handler, tensorflow-requires, polars-requires]
    lacks_features: true
    cause: *unnamed-cause
    next:
      - "on that machine, list the packages that need more than its CPU has: isaforge audit --cpu host"

  # An illegal instruction, with a hint of whose.

  - id: kernel-trap
    severity: fatal
    title: The kernel logged an illegal instruction
    cues: [opcode]
    patterns:
      - >-
        (?:(?:traps: )?(?P<program>(?<=traps:\s)[^\n[]{1,15}|[\w.+/-]{1,15})\[\d+\] )?trap invalid
        opcode(?:[\s\S]{0,80}?\berror:\w+ in (?P<library>[\w.+-]+))?
    lacks_features: true
    cause:
      - The process was {program}.
      - The instruction is in {library}.
      - Either it needs a feature that the CPU lacks, or it is a deliberate trap, as after a failed check.
    next:
      - "on that machine, decode the instruction and name its package: isaforge run -- COMMAND"
      - "see what that file requires: isaforge audit PATH/TO/{library} --cpu host"

  - id: fault-handler
    severity: fatal
    title: Python's fault handler caught an illegal instruction
    cues: [instru, c000001d]
    patterns:
      - 'fatal python error: illegal instruction|windows fatal exception: code 0xc000001d'
    after:
      # Frames of importlib and of the standard library may come first, but not another thread's, nor
      # the user's own: the package that called those, such as a test runner, is not at fault.
      - >-
        \s[\s\S]*?current thread(?:(?!thread 0x|file\s\\?["“](?!<frozen|[^"\n]*(?:[/\\]lib(?:64)?|-packages)[/\\]))[\s\S])*?(?:site|dist)-packages[/\\]+(?P<module>\w+)
      # From Python 3.14 there is a C stack too. Its first frames are the handler's own.
      - >-
        [\s\S]*?C stack trace[\s\S]*?binary file "(?![^"\n]*(?:/python[\d.t]*|/libpython[^/"]*|/libc[.-][^/"]*|/libpthread[^/"]*|/ld-musl[^/"]*|/libsystem_platform.dylib|vdso[^/"]*)")(?P<path>[^"\n]+)"
    lacks_features: true
    cause:
      - Compiled code that Python called was most likely built for a newer CPU.
      - The instruction is in {library}.
      - The innermost package in the traceback is {module}; the code is its own, or a library's that it loads.
    next:
      - "on that machine, name the library and the feature: isaforge run -- COMMAND"

  - id: dll-initialisation
    severity: possible
    title: A DLL failed while it was being loaded
    cues: [routine, (dll), winerror 1114, rutina de, rotina de, инициализации]
    patterns:
      - \(?DLL\)? initialization routine failed|DLL-Initialisierungsroutine|WinError 1114\b
      - rutina de inicializaci.n de biblioteca|routine d.initialisation d.une biblioth
      - rotina de inicializa..o da biblioteca|программе инициализации библиотеки
      - \(DLL\)\s?初始化例(?:程失败|行程序失敗)
    before:
      - (?:site|dist)-packages[/\\]+(?P<module>[a-z]\w*)
    lacks_features: true
    cause:
      - An instruction that the CPU lacks, run as a DLL starts up, gives this message.
      - So do a missing or old Visual C++ runtime, and two copies of one DLL.
      - The innermost package in the traceback is {module}.
    next:
      - "on that machine, see whether the CPU is the cause: isaforge audit --cpu host"
      - if it is not, install the latest Visual C++ Redistributable

  # A build that runs what it has just compiled.

  - id: build-tool
    severity: fatal
    title: The build died because one of its own tools needs a newer CPU than the build machine's
    refines: &bare-signs [illegal-instruction, exit-status, windows-status]
    patterns:
      - \b(?P<tool>protoc|nasm|yasm|flatc|js_embed|[a-z]+-tblgen|mksnapshot)(?:\.exe)?\b(?![-_/\\])
      - bazel-out[/\\]\S*?bin[/\\](?:\S*[/\\])?(?P<tool>[\w+-]+)(?:\.exe)?(?=\s|$)
      - 'failed \((?:exit -?\d+|illegal instruction)\)|failed: error executing (?:\w+ )?command'
    cause:
      - The tool is {tool}.
      - A build compiles its code generators and then runs them, so flags that were meant for the product must not reach them.
      - The text shows {flag}.
    next:
      - "with Bazel, leave out --config=opt (or set no /arch:AVX or -mavx in ./configure), and give the level by --copt alone, never --host_copt"
      - "with other build systems, take /arch:AVX, -mavx and -march=native out of the flags, or build on a CPU that has them"
      - "or let a spec keep the level away from the tools: isaforge init SOURCE -o spec.yaml"

  - id: build-step
    severity: fatal
    title: A step of the build died of an illegal instruction
    refines: *bare-signs
    patterns:
      - 'make(?:\[\d+\])?: \*\*\*|ninja: build stopped|\bMSB\d{4}\b|failed to run custom build command'
    cause:
      - If it ran a program that the build had just compiled, the compiler's flags ask for more than the build machine's CPU has.
      - The text shows {flag}.
    next:
      - "on that machine, name the program and the feature: isaforge run -- COMMAND"
      - take /arch:AVX, -mavx and -march=native out of the flags for programs that the build runs

  - id: msvc-ignored-flag
    severity: possible
    title: MSVC ignored {option}
    cues: [d9002]
    patterns:
      - D9002.{0,80}?(?P<option>[/-]arch[:=][\w.]*\w|-m(?:avx|sse|fma|arch=)[\w.=-]*)
    cause:
      - The build goes on without it, for the compiler's default of SSE2, unless another /arch is given.
      - That is harmless where a baseline build is wanted, and otherwise means that the level never arrived.
    next:
      - "for x64, give no /arch at v1, /arch:SSE4.2 at v2 (update Visual Studio if it does not know that one), /arch:AVX2 at v3 and /arch:AVX512 at v4"
      - "see what the result really requires: isaforge audit FILE"

  # Programs that check the CPU themselves.

  - id: tensorflow-requires
    severity: fatal
    title: TensorFlow requires {features}, which the CPU lacks
    cues: [compiled]
    patterns:
      - was compiled to use (?P<features>\w[\w.]*) instructions
      - compiled to use (?P<features>\w[\w.]*) instructions, but these are(?:n['’]t| not)
    package: tensorflow
    lacks_features: true
    cause:
      - It stops at the first feature that it misses, so it may need others too.

  - id: tensorflow-could-be-faster
    severity: harmless
    title: TensorFlow runs, and a faster build of it exists
    cues: [compiled, performance-critical, critical operations]
    patterns:
      - 'was not compiled to use:?(?P<features>(?: (?-i:[A-Z][A-Z\d_.]+))*)'
      - was(?:n['’]t| not) compiled to use (?P<features>\w[\w.]*) instructions
      - >-
        instructions in performance[-\s]critical operations(?::|\. to enable the following
        instructions:)(?P<features>(?: (?-i:[A-Z][A-Z\d_.]+))*)
    cause:
      - This is a notice, and the cause of no failure.
      - The CPU has {features}, which this build does not use everywhere.
    next:
      - "to hide the notice: export TF_CPP_MIN_LOG_LEVEL=2"
      - "to let conda pick the fastest build for each CPU: isaforge selector tensorflow -c conda-forge -o channel"

  - id: numpy-requires
    severity: fatal
    title: NumPy requires more than the CPU has
    cues: [baseline]
    patterns:
      - numpy was built with baseline optimizations(?::? \((?P<baseline>X86_V2)\))?
    after:
      - '[\s\S]{0,400}?doesn[''’]t support:?(?: )?\((?P<features>[\w\s]+)\)'
    package: numpy
    lacks_features: true
    cause:
      - It misses {features}.
      - NumPy's published builds have the baseline {baseline} from version 2.4.
    next:
      - 'pin a release from before {baseline}: pip install "numpy<2.4"'

  - id: polars-requires
    severity: fatal
    title: Polars requires more than the CPU has
    cues: [detected, missing required cpu]
    patterns:
      - 'required CPU features were not detected:(?P<features>(?: (?-i:[a-z][a-z\d._]+),?)*)'
      - 'RuntimeWarning: Missing required CPU features(?![\s\S]{0,120}not detected)'
    package: polars
    lacks_features: true
    cause:
      - It misses {features}.
      - It only warns, and crashes when it reaches such an instruction.
      - On an Apple Silicon Mac, the cause is an x86-64 Python under Rosetta.
    next:
      - 'on an x86-64-v2 CPU, install its variant for older CPUs: pip install "polars[rtcompat]", or for releases whose message names it, polars-lts-cpu in the place of polars'

  - id: jax-requires
    severity: fatal
    title: jaxlib requires {features}, which the CPU lacks
    cues: [jaxlib was, built using]
    patterns:
      - jaxlib was built using (?P<features>\w[\w.]*) instructions
    package: jaxlib
    lacks_features: true
    cause:
      - On an Apple Silicon Mac, the cause is an x86-64 Python under Rosetta.

  - id: bundle-requires
    severity: fatal
    title: "{project} has no build for this CPU"
    cues: [lowest build, its lowest]
    patterns:
      - >-
        (?P<project>\b\w[\w.-]{0,99}) \S+ cannot run on this CPU: its lowest build \S+ needs
        (?P<features>[\w.,\s]{1,300}?), which
    lacks_features: true
    cause:
      - Its wheel chooses a build as it is imported, and even the lowest needs {features}.

  - id: glibc-requires
    severity: fatal
    title: The system's C library requires more than the CPU has
    cues: [glibc error, fatal glibc]
    patterns:
      - 'fatal glibc error: CPU does not support (?P<features>x86[-_]64-v[2-4])'
    lacks_features: true
    cause:
      - The whole distribution, or container image, was built for {features}, so no program in it can start.
    next:
      - "use an image with a lower baseline: RHEL 9 and its rebuilds need v2 and RHEL 10 needs v3, where RHEL 8, Debian and Ubuntu need v1"

  - id: loader-refused
    severity: fatal
    title: The loader refused a file that is marked for a higher level than the CPU's
    cues: [isa level, cpu isa]
    patterns:
      - '(?:(?P<library>[\w./+-]{1,200}): )?CPU ISA level is lower than required'
    lacks_features: true
    cause:
      - The file is {library}.
      - glibc reads the level from a note that the compiler or linker left in it.
    next:
      - "see its level: isaforge audit {library} --cpu host"
      - install a build of it for a lower level, or rebuild it with -march=x86-64

  - id: go-requires
    severity: fatal
    title: A Go program requires more than the CPU has
    cues: [microarchitecture]
    patterns:
      - only be run on AMD64 processors with (?P<features>v[2-4]) microarchitecture
    lacks_features: true
    cause:
      - It was built for {features}.
    next:
      - install its build for a lower level, or rebuild it with GOAMD64=v1

  # Graphics cards.

  - id: cuda-no-kernel-image
    severity: fatal
    title: The package holds no GPU code that this card can run
    cues: [no kernel, kernel image, nokernelimage, no_binary_for_gpu]
    patterns:
      - no kernel image is available|cudaErrorNoKernelImageForDevice|CUDA_ERROR_NO_BINARY_FOR_GPU
    yields_to: [cuda-capability]
    cause:
      - It was compiled for other compute capabilities than the card's, which may be too old or too new for it. The CPU is not at fault.
    next:
      - "find the card's capability: nvidia-smi --query-gpu=name,compute_cap --format=csv"
      - "list the packages that have no code for it: isaforge audit --gpu CAPABILITY"
      - install a release of those that was built for it, or build one with that capability in its spec

  - id: cuda-capability
    severity: fatal
    title: The card's compute capability is outside what the package was built for
    cues: [capability]
    patterns:
      - capability (?P<capability>\d+\.\d)\. The minimum required Cuda capability is (?P<minimum>\d+\.\d)
      - >-
        of cuda capability (?P<capability>\d+\.\d)\. PyTorch no longer supports this GPU(?:[\s\S]{0,120}?minimum
        cuda capability [\w\s]{0,40}?(?P<minimum>\d+\.\d))?
      - CUDA capability sm_(?P<capability>\d{2,3}) is not compatible
      - minimum required Cuda capability is (?P<minimum>\d+\.\d)
    cause:
      - The card has {capability}.
      - The package needs at least {minimum}.
      - A newer driver does not help, since the code for this card was never compiled.
    next: &fit-the-card
      - "list the installed packages that have no code for the card: isaforge audit --gpu {capability}"
      - "find a release that has code for the card, and pin it: isaforge audit WHEEL --gpu {capability}"
      - "find a release that has code for the card, and pin it: isaforge audit WHEEL --gpu CAPABILITY"
      - "or build one, with that capability in its spec: isaforge init SOURCE -o spec.yaml"

  - id: cuda-capability-range
    severity: possible
    title: PyTorch warns that it was not built for the card's compute capability
    cues: [capability]
    patterns:
      - >-
        of cuda capability (?P<capability>\d+\.\d)\. Minimum and Maximum cuda capability [\w\s]{0,60}?\((?P<minimum>\d+\.\d)\)
        - \((?P<maximum>\d+\.\d)\)
    yields_to: [cuda-capability]
    cause:
      - The card has {capability}, and the build is for {minimum} to {maximum}.
      - A card below that range cannot run it. One just above it often can.
    next: *fit-the-card

  # Installers.

  - id: unsupported-wheel
    severity: fatal
    title: The wheel is for another Python or platform
    cues: [supported wheel, not a supported]
    patterns:
      - (?:(?P<wheel>\b[\w.+!-]{1,200}\.whl) is )?not a supported wheel on this platform
    cause:
      - pip goes by the tags in the file's name, and the CPU plays no part.
      - Its tags are {tags}.
      - On the machine that isaforge is running on, {misfit}.
    next:
      - "list the tags that your Python takes, and get a wheel that has one: python -m pip debug --verbose"
      - "or pick from a folder of wheels: isaforge wheel install {project} --from FOLDER"

  - id: variant-wheel
    severity: fatal
    title: pip does not know variant wheels
    cues: [x86_64_v]
    patterns:
      - (?:invalid build number|invalid wheel filename).{0,200}?-(?P<label>x86_64_v[2-4])\b
      - -(?P<label>x86_64_v[2-4])\.whl is not a valid wheel filename
    cause:
      - The label {label} at the end of the file's name is a CPU level, which pip cannot parse.
    next:
      - "install the variant that fits the CPU: isaforge wheel install NAME --from FOLDER_OR_INDEX"

  # Often taken for an illegal instruction.

  - id: other-crash
    severity: unrelated
    title: A program crashed, but not of an illegal instruction
    cues: [segmentation, segfault, sigsegv, speicherzugriff, c0000005, "1073741819", "139",
           bus error]
    patterns:
      - segmentation fault|segfault at|\bSIGSEGV\b|speicherzugriffsfehler|\bbus error
      - '\b0xc0000005\b|-1073741819\b|exit(?:ed)?(?: with)?(?: code| status)?:? \(?139\b'
    cause:
      - It touched memory that it may not, which a missing CPU feature does not cause.
    next:
      - "find where it happens: python -X faulthandler, or a debugger"

  - id: opencl-error
    severity: unrelated
    title: OpenCL's error -4 is no illegal instruction
    refines: [exit-status]
    patterns:
      - '(?:\bopencl\b|(?-i:\bcl[A-Z]\w+))[^\n]{0,80}\berror[-_\s]?code[:=\s]{1,3}-4\b'
      - '-4\W{1,4}CL_MEM_OBJECT_ALLOCATION_FAILURE'
    cause:
      - It means that the device could not allocate memory.
    next:
      - use smaller buffers, or a device with more memory
