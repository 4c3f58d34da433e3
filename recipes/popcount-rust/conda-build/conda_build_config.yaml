# Written by `isaforge generate`. To change it, change the spec.
microarch_level:
  - "1"  # [x86_64]
  - "2"  # [x86_64]
  - "3"  # [x86_64]
  - "1"  # [not x86_64]
crate_licenses:
  - "skip"
c_stdlib:
  - "sysroot"  # [linux]
  - "macosx_deployment_target"  # [osx]
  - "vs"  # [win]
c_stdlib_version:
  - "2.17"  # [linux]
  - "11.0"  # [osx]
c_compiler:  # [win]
  - "vs2022"  # [win]
cxx_compiler:  # [win]
  - "vs2022"  # [win]
