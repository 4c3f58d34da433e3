{% set build = 1 %}
{% set build = build + 200 %}  # [device == "gpu"]

package:
  name: neighbours-split
  version: "1.4"

build:
  number: {{ build + 100 * (microarch_level|default(1)|int - 1) }}
  skip: true  # [win or (not x86_64 and microarch_level > 1)]

outputs:
  - name: neighbours
    script: install.sh
    build:
      string: {{ device }}_h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}
    requirements:
      build:
        - {{ compiler('cxx') }}
        - x86_64-microarch-level {{ microarch_level }}  # [linux and x86_64]

  - name: neighbours-avx2
    build:
      skip: true  # [microarch_level != 3]
      string: {{ device }}_{{ PKG_BUILDNUM }}
    requirements:
      run:
        - {{ pin_subpackage("neighbours", exact=True) }}
