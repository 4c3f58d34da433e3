# Written by `isaforge generate`. To change it, change the spec.
microarch_level:
  - if: x86_64
    then:
      - "1"
      - "2"
      - "3"
    else: "1"
crate_licenses:
  - "skip"
c_stdlib:
  - if: linux
    then: "sysroot"
  - if: osx
    then: "macosx_deployment_target"
  - if: win
    then: "vs"
c_stdlib_version:
  - if: linux
    then: "2.17"
  - if: osx
    then: "11.0"
c_compiler:
  - if: win
    then: "vs2022"
cxx_compiler:
  - if: win
    then: "vs2022"
