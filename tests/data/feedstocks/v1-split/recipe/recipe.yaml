schema_version: 1

recipe:
  name: squeeze-split
  version: "1.5"

build:
  number: 6

outputs:
  - package:
      name: squeeze-headers

  - package:
      name: libsqueeze
    build:
      script: build-library
    requirements:
      build:
        - ${{ compiler('c') }}
        - ${{ compiler('fortran') }}
      host:
        - ${{ pin_subpackage('squeeze-headers', exact=True) }}
      ignore_run_exports:
        by_name:
          - zlib

  - package:
      name: squeeze-cli
    build:
      skip: win
      script: cargo install --root $PREFIX --path cli
    requirements:
      build:
        - ${{ compiler('rust') }}

  - package:
      name: squeeze
    requirements:
      run:
        - ${{ pin_subpackage('libsqueeze', exact=True) }}

  - package:
      name: squeeze-scripts
    build:
      noarch: generic
      script: cp -r scripts $PREFIX/share
    requirements:
      run:
        - ${{ pin_subpackage('libsqueeze', exact=True) }}
