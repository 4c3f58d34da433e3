{% set version = "1.0.0" %}

package:
  name: saxpy
  version: {{ version }}

source:
  path: src

build:
  number: 0
  skip: true  # [not linux]
  script:
    - mkdir -p $PREFIX/bin
    - $CC $CFLAGS $LDFLAGS saxpy.c -o $PREFIX/bin/saxpy

requirements:
  build:
    - {{ compiler('c') }}
    - {{ stdlib('c') }}

test:
  commands:
    - saxpy

about:
  home: https://example.org/saxpy
  license: MIT
  license_file: LICENSE
  summary: Scales and adds two vectors, and says which level it was compiled for

extra:
  recipe-maintainers:
    - conda-forge/saxpy
