# Written by `isaforge generate`. To change it, change the spec.
{% set version = "1.0.0" %}
{% set build_number = 0 %}
{% set level = microarch_level | default(1) | int %}
{% set level_number = build_number + 100 * (level - 1) %}

package:
  name: popcount-go
  version: "{{ version }}"

source:
  path: ../../../examples/popcount-go

build:
  # Solvers prefer the highest number that the CPU allows.
  number: {{ level_number }}
  string: "x86_64_v{{ level }}_{{ level_number }}"  # [x86_64]

requirements:
  build:
    - {{ compiler('go-nocgo') }}
    - {{ stdlib('c') }}
  run:
    - _isaforge-x86-64-level >=2  # [x86_64 and int(microarch_level) == 2]
    - _isaforge-x86-64-level >=3  # [x86_64 and int(microarch_level) == 3]

about:
  home: https://example.org/popcount
  summary: Count the set bits of standard input
  license: MIT
  license_file: LICENSE

extra:
  recipe-maintainers:
    - isaforge
