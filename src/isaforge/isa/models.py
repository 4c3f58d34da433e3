"""The CPU models of QEMU, libvirt and Proxmox, as the features that their guests see."""

from __future__ import annotations

import re

# Each is a CPU as `--cpu` takes it. A model with several versions has what all of them have.
MODELS = {
    "qemu64": "v1+sse3+cx16+lahf_lm",
    "kvm64": "v1+sse3+cx16",
    "x86-64-v2-AES": "v2+aes",
    "core2duo": "core2",
    "Conroe": "core2-cx16",
    "Penryn": "core2+sse4_1",
    "Nehalem": "nehalem-rdtscp",
    "Westmere": "westmere-rdtscp",
    "SandyBridge": "sandybridge",
    "IvyBridge": "ivybridge",
    "Haswell": "haswell",
    "Broadwell": "broadwell",
    "Skylake-Client": "skylake-clflushopt",
    "Skylake-Server": "skylake_avx512+pku-clflushopt",
    "Cascadelake-Server": "cascadelake+pku",
    "Cooperlake": "cascadelake+pku+avx512_bf16",
    "Icelake-Client": "skylake-clflushopt",
    "Icelake-Server": "icelake+pku-sha_ni-rdpid-avx512ifma",
    "SapphireRapids": "sapphirerapids",
    "GraniteRapids": "sapphirerapids",
    "SierraForest": "skylake+sha_ni+gfni+vaes+vpclmulqdq+avx_vnni",
    "ClearwaterForest": "skylake+sha_ni+gfni+vaes+vpclmulqdq+avx_vnni",
    "Denverton": "westmere+movbe+sha_ni+rdrand+rdseed+xsave+xsaveopt+xsavec+fsgsbase+clflushopt",
    "Snowridge": "Denverton+gfni+clwb+movdiri+movdir64b",
    "KnightsMill": "mic_knl+avx512_vpopcntdq+avx512_4fmaps+avx512_4vnniw",
    "Opteron_G1": "v1+sse3",
    "Opteron_G2": "v1+sse3+cx16+lahf_lm",
    "Opteron_G3": "k10-3dnow-3dnowext",
    "Opteron_G4": "bulldozer",
    "Opteron_G5": "piledriver-bmi1",
    "phenom": "k10",
    "Dhyana": "zen-aes-pclmulqdq-sha_ni-clzero",
    "EPYC": "zen-clzero",
    "EPYC-Rome": "zen2",
    "EPYC-Milan": "zen3-vaes-vpclmulqdq",
    "EPYC-Genoa": "zen4",
    "EPYC-Turin": "zen5",
}
GENERIC_MODELS = ("qemu64", "kvm64", "x86-64-v2-AES")
"""The defaults of QEMU and Proxmox. No real CPU is like them, so they hide what the host has."""

_BY_LOWER_CASE = {model.lower(): model for model in MODELS}


def model_named(name: str) -> str | None:
    """The model that a name means, such as `Haswell` for `haswell-notsx-ibrs`."""
    base = re.sub(r"(?:-notsx|-ibrs|-ibpb|-v\d)+$", "", name.lower())
    return _BY_LOWER_CASE.get(base)
