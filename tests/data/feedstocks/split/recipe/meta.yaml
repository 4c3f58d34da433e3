{% set version = "2.0" %}
{% set library = "libtrees" %}

package:
  name: trees-split
  version: {{ version }}

build:
  number: 3
  skip: true  # [win]
  missing_dso_whitelist:
    - "*/libgpu.so"

requirements:
  build:
    - {{ compiler('cxx') }}

outputs:
  - name: trees-mutex

  - name: {{ library }}
    files:
      - lib/libtrees.*
    requirements:
      run:
        - {{ pin_subpackage("trees-mutex", exact=True) }}

  - name: trees-tools      # [linux]
  - name: trees-mac-tools  # [osx]
    script: install-tools.sh
    build:
      string: tools
    requirements:
      build:
        - {{ compiler('rust') }}

  - name: trees
    requirements:
      run:
        - {{ pin_subpackage(library, exact=True) }}

  - name: trees-docs
    script: install-tools.sh
    build:
      noarch: generic

  - name: trees-scripts
    files:
      - share/scripts
    build:
      noarch: generic
    requirements:
      run:
        - libtrees {{ version }} *{{ PKG_BUILDNUM }}
