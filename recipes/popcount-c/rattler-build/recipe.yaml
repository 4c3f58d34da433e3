# Written by `isaforge generate`. To change it, change the spec.
schema_version: 1

context:
  version: "1.0.0"
  build_number: 0
  level_number: ${{ build_number + 100 * ((microarch_level | default(1) | int) - 1) }}
  suffix: ${{ "x86_64_v" ~ microarch_level ~ "_" ~ level_number if x86_64 else level_number }}

package:
  name: popcount-c
  version: ${{ version }}

source:
  path: ../../../examples/popcount-c

build:
  # Solvers prefer the highest number that the CPU allows.
  number: ${{ level_number }}
  string: ${{ suffix }}
  skip: win

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - make
    - pkg-config
  run:
    - if: x86_64 and microarch_level == "2"
      then: _isaforge-x86-64-level >=2
    - if: x86_64 and microarch_level == "3"
      then: _isaforge-x86-64-level >=3

tests:
  - if: unix
    then:
      script:
        file: run_test.sh

about:
  homepage: https://example.org/popcount
  summary: Count the set bits of standard input
  license: MIT
  license_file: LICENSE

extra:
  recipe-maintainers:
    - isaforge
