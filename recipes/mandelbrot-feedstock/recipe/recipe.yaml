schema_version: 1

context:
  version: "1.0"
  # Solvers prefer the highest build number, so it rises with the x86-64 level.
  build_number: 0
  microarch_offset: ${{ 100 * (microarch_level | default(1) | int - 1) }}

package:
  name: mandelbrot
  version: ${{ version }}

source:
  path: ../../../examples/mandelbrot

build:
  number: ${{ build_number + microarch_offset }}
  script: ${{ PYTHON }} -m pip install . -vv --no-deps --no-build-isolation

requirements:
  build:
    - if: build_platform != target_platform
      then:
        - python
        - cross-python_${{ target_platform }}
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - if: unix and x86_64 and microarch_level | int > 1
      then: x86_64-microarch-level ==${{ microarch_level }}
  host:
    - python
    - pip
    - setuptools >=77
  run:
    - python
    - if: unix and x86_64 and microarch_level | int > 1
      then: _x86_64-microarch-level >=${{ microarch_level }}
  ignore_run_exports:
    from_package:
      - if: unix and x86_64 and microarch_level | int > 1
        then: x86_64-microarch-level

tests:
  - if: unix
    then:
      script:
        - pip check
        - python -m mandelbrot | grep "1600 points"
      requirements:
        run:
          - pip

about:
  homepage: https://example.org/mandelbrot
  summary: Count the points of a grid that lie in the Mandelbrot set
  license: MIT
  license_file: LICENSE

extra:
  recipe-maintainers:
    - isaforge
