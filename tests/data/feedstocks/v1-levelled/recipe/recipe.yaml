package:
  name: ragged
  version: "53"

build:
  number: 0
  variant:
    down_prioritize_variant: ${{ 0 if (x86_64_microarch_level | default(1)) == 1 else 1 }}
  script: make install

requirements:
  build:
    - ${{ compiler('cxx') }}
    - if: unix and x86_64
      then:
        - nasm
        - x86_64-microarch-level ==${{ x86_64_microarch_level }}
