"""Cutting lists of CPU flags out of pasted text, and mending the words that pasting broke."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from isaforge.isa.features import FEATURES

# The flags that are no features but stand among them. They show how far a list goes, and where
# two words that ran together part. An unknown word does no harm, so this need not be complete.
_OTHER_LINUX_FLAGS = """
    fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 pn clflush dts acpi mmx
    fxsr sse sse2 ss ht tm pbe syscall mp nx mmxext fxsr_opt pdpe1gb lm constant_tsc art up
    arch_perfmon pebs bts rep_good amd_lbr_v2 acc_power nopl xtopology tsc_reliable nonstop_tsc
    nonstop_tsc_s3 cpuid extd_apicid amd_dcm aperfmperf rapl eagerfpu tsc_known_freq pni dtes64
    monitor ds_cpl vmx smx est tm2 cid sdbg xtpr pdcm pcid dca x2apic tsc_deadline_timer osxsave
    hypervisor cmp_legacy svm extapic cr8_legacy abm misalignsse 3dnowprefetch osvw ibs skinit wdt
    lwp tce nodeid_msr topoext perfctr_core perfctr_nb bpext ptsc perfctr_llc mwaitx cpuid_fault cpb
    epb cat_l3 cat_l2 cdp_l3 cdp_l2 invpcid_single hw_pstate pti kaiser intel_ppin ssbd mba
    perfmon_v2 ibrs ibpb stibp ibrs_enhanced tpr_shadow vnmi flexpriority ept vpid ept_ad vmmcall
    tsc_adjust sgx hle smep erms invpcid cqm mpx rdt_a smap intel_pt xgetbv1 xsaves cqm_llc
    cqm_occup_llc cqm_mbm_total cqm_mbm_local split_lock_detect user_shstk irperf xsaveerptr rdpru
    wbnoinvd amd_ppin cppc dtherm ida arat pln pts hwp hwp_notify hwp_act_window hwp_epp hwp_pkg_req
    hfi npt lbrv svm_lock nrip_save tsc_scale vmcb_clean flushbyasid decodeassists pausefilter
    pfthreshold avic v_vmsave_vmload vgif v_spec_ctrl umip ospke tme la57 bus_lock_detect cldemote
    enqcmd sgx_lc overflow_recov succor smca fsrm md_clear tsxldtrk pconfig arch_lbr ibt flush_l1d
    arch_capabilities spec_ctrl intel_stibp retpoline ia64 rdrnd tscdeadline fpu_exception
    wp cpufreq pci_l2i perfctr topology
"""
_OTHER_MACOS_FLAGS = """
    clfsh ds htt mon dscpl tpr sse4.1 sse4.2 vmm seglim64 tsctmr avx1.0 rdwrfsgs tsc_thread_offset
    clfsopt ipt sha mdclear l1df xd 1gbpage em64t lahf prefetchw tsci fpu_csds
"""
_OTHER_LLVM_FLAGS = "64bit bmi crc32 evex512 pclmul prfchw sahf shstk ptwrite"
_LABELS = frozenset({"flags", "bugs", "machdep", "bogomips", "vulnerability", "virtualization"})
_OTHER_FLAGS = frozenset(f"{_OTHER_LINUX_FLAGS} {_OTHER_MACOS_FLAGS} {_OTHER_LLVM_FLAGS}".split())
_KNOWN = _OTHER_FLAGS.union(FEATURES, (feature.replace("_", "") for feature in FEATURES))
_SPELLABLE = _KNOWN | _LABELS
_EVERY_CPU_HAS = {"fpu", "cx8", "cmov", "mmx", "fxsr", "sse", "sse2"}

# Colours, invisible characters, and the ways in which people make a flag stand out.
_NOISE = re.compile(
    r"\x1b\[[0-9;]*[A-Za-z]|\\(?=_)|[\u00ad\u200b\ufeff]|</?(?:b|i|em|strong|code|mark|u)>"
    r"|\[/?[biu]\]"
)
_EMPHASIS = re.compile(r"(?<![\w`*])[`*_~\[(<>]{1,4}([^\W_][\w. ]{0,40}?)[`*_~\])<>]{1,4}(?!\w)")
_WORD = re.compile(r"x86-64\b|[A-Za-z0-9_]+(?:(?<=[14])\.[012](?![0-9]))?")
# What may stand between two flags: blanks, commas, quotes, and the marks of a quoted line.
_GAP = re.compile(r"[\s,'\"\u2018-\u201d\\]*(?:(?<=\n)[>#|*\s-]*)?")
# macOS and the BSDs print one CPU's flags as several lists. This stands before the later ones.
_FURTHER_LIST = re.compile(r"(?:(?:leaf7_|ext)features[ :=\n]*|Features\d?=0x\w+<)\Z")
_LOOK_AHEAD = 12


@dataclass(frozen=True)
class FlagList:
    start: int
    """About where it begins in the text."""
    words: frozenset[str]


@dataclass(frozen=True)
class _Word:
    text: str
    start: int
    gap: str
    """What stands before it."""

    @property
    def is_prose(self) -> bool:
        # Flags that are newer than our list nearly all have a digit or an underscore.
        return self.text.isalpha() and self.text not in _KNOWN


def flag_lists(text: str) -> list[FlagList]:
    """Each list of flags in a text, in lower case."""
    text = _EMPHASIS.sub(_unmarked, without_noise(text))
    lists, extras = [], set()
    for run in _runs(list(_mended(_words(text)))):
        words = {word.text for word in _without_prose(run)}
        if len(words & _EVERY_CPU_HAS) >= len(_EVERY_CPU_HAS) - 1:
            lists.append((run[0].start, words))
        elif _FURTHER_LIST.search(text, max(run[0].start - 40, 0), run[0].start):
            extras |= {word.text for word in run} if run[0].gap == "<" else words
    # The further lists of several CPUs cannot be paired.
    alike = len({frozenset(words) for _, words in lists}) == 1
    return [
        FlagList(start, frozenset(words | extras if alike else words)) for start, words in lists
    ]


def is_other_flag(word: str) -> bool:
    """Whether a word is a flag of Linux or of a hypervisor that is no feature."""
    return word in _OTHER_FLAGS or word.startswith(("hv_", "kvm_", "amd_", "virt_"))


def without_noise(text: str) -> str:
    return _NOISE.sub("", text)


def _unmarked(emphasis: re.Match[str]) -> str:
    """Flags without the marks around them. Other words keep theirs, which may end a list."""
    return emphasis[1] if _KNOWN.issuperset(emphasis[1].lower().split()) else emphasis[0]


def _words(text: str) -> Iterator[_Word]:
    end = 0
    for match in _WORD.finditer(text):
        yield _Word(match[0].lower(), match.start(), text[end : match.start()])
        end = match.end()


def _mended(words: Iterable[_Word]) -> Iterator[_Word]:
    """Join the flags that wrapping cut in two, and part those that ran together."""
    held = None
    for word in words:
        if held and _are_halves(held, word):
            held = replace(held, text=held.text + word.text)
            continue
        yield from _parted(held) if held else ()
        held = word
    yield from _parted(held) if held else ()


def _are_halves(first: _Word, second: _Word) -> bool:
    return (
        first.text + second.text in _KNOWN
        and not (first.text in _KNOWN and second.text in _KNOWN)
        and _GAP.fullmatch(second.gap) is not None
    )


def _parted(word: _Word) -> Iterator[_Word]:
    for index, text in enumerate(_flags_spelling(word.text) or [word.text]):
        yield _Word(text, word.start, " " if index else word.gap)


@functools.lru_cache(maxsize=4096)
def _flags_spelling(text: str) -> tuple[str, ...] | None:
    """The known flags that, run together, spell all of `text`."""
    if text in _SPELLABLE:
        return (text,)
    for cut in range(len(text) - 2, 1, -1) if len(text) < 60 else ():
        if (head := text[:cut]) in _SPELLABLE and (rest := _flags_spelling(text[cut:])):
            return (head, *rest)
    return None


def _runs(words: list[_Word]) -> Iterator[list[_Word]]:
    """Cut at labels and punctuation, and where the kernel's order begins again."""
    run: list[_Word] = []
    for index, word in enumerate(words):
        is_parted = not _GAP.fullmatch(word.gap)
        if word.text in _LABELS or (is_parted and not _goes_on(run, words, index)):
            yield from [run] if run else ()
            run = []
        elif word.text in ("vme", "de") and len(run) > 1 and run[-1].text == "fpu":
            yield run[:-1]
            run = run[-1:]
        if word.text not in _LABELS:
            run.append(word)
    yield from [run] if run else ()


def _goes_on(run: list[_Word], words: list[_Word], index: int) -> bool:
    """Whether a list continues after stray punctuation, with a flag that nobody would mention."""
    if len(run) < len(_EVERY_CPU_HAS) or re.search(r"[\n:=]|\.\.\.|\u2026", words[index].gap):
        return False
    ahead = words[index : index + _LOOK_AHEAD]
    on_line = {each.text for each in itertools.takewhile(lambda w: "\n" not in w.gap, ahead)}
    unseen = on_line - {each.text for each in run}
    return "fpu" not in on_line and bool(unseen & (_OTHER_FLAGS | {"lahf_lm"}))


def _without_prose(run: list[_Word]) -> list[_Word]:
    """The flags of a run, without the sentences around them, in which a feature may be named."""
    kept: list[_Word] = []
    doubtful: list[_Word] = []
    for word in (word for line in _lines(run) if _is_list(line) for word in line):
        # After a word of prose, only a flag that nobody would mention shows that the list goes on.
        if word.is_prose or (doubtful and word.text not in _OTHER_FLAGS):
            doubtful.append(word)
            continue
        if sum(each.is_prose for each in doubtful) <= 2 and kept:
            kept += doubtful
        kept.append(word)
        doubtful = []
    return kept


def _lines(run: list[_Word]) -> Iterator[list[_Word]]:
    starts = [0, *(index for index, word in enumerate(run) if index and "\n" in word.gap)]
    return (run[start:end] for start, end in itertools.pairwise([*starts, len(run)]))


def _is_list(line: list[_Word]) -> bool:
    return not any(word.is_prose for word in line) or any(
        word.text in _OTHER_FLAGS for word in line
    )
