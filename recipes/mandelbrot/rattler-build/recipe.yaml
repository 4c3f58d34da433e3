# Written by `isaforge generate`. To change it, change the spec.
schema_version: 1

context:
  version: "1.0"
  build_number: 0
  level_number: ${{ build_number + 100 * ((microarch_level | default(1) | int) - 1) }}
  suffix: ${{ "x86_64_v" ~ microarch_level ~ "_" ~ level_number if x86_64 else level_number }}

package:
  name: mandelbrot
  version: ${{ version }}

source:
  path: ../../../examples/mandelbrot

build:
  # Solvers prefer the highest number that the CPU allows.
  number: ${{ level_number }}
  string: py${{ python | replace("*", "") | version_to_buildstring }}_${{ suffix }}

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
  host:
    - python
    - pip
    - setuptools >=77
  run:
    - python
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
  homepage: https://example.org/mandelbrot
  summary: Count the points of a grid that lie in the Mandelbrot set
  license: MIT
  license_file: LICENSE

extra:
  recipe-maintainers:
    - isaforge
