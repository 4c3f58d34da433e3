# Written by `isaforge generate`. To change it, change the spec.
{% set version = "1.0" %}
{% set build_number = 0 %}
{% set level = microarch_level | default(1) | int %}
{% set level_number = build_number + 100 * (level - 1) %}

package:
  name: mandelbrot
  version: "{{ version }}"

source:
  path: ../../../examples/mandelbrot

build:
  # Solvers prefer the highest number that the CPU allows.
  number: {{ level_number }}
  string: "py{{ CONDA_PY }}_x86_64_v{{ level }}_{{ level_number }}"  # [x86_64]

requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}
  host:
    - python
    - pip
    - setuptools >=77
  run:
    - python
    - _isaforge-x86-64-level >=2  # [x86_64 and int(microarch_level) == 2]
    - _isaforge-x86-64-level >=3  # [x86_64 and int(microarch_level) == 3]

about:
  home: https://example.org/mandelbrot
  summary: Count the points of a grid that lie in the Mandelbrot set
  license: MIT
  license_file: LICENSE

extra:
  recipe-maintainers:
    - isaforge
