{% set build = 4 %}

package:
  name: showers
  version: "8.1"

build:
  number: {{ build }}          # [not (unix and x86_64)]
  number: {{ build + 100 }}    # [unix and x86_64 and microarch_level == 1]
  number: {{ build + 300 }}    # [unix and x86_64 and microarch_level == 3]
  skip: true  # [win]
  track_features:     # [microarch_level == 1]
    - showers_slow    # [microarch_level == 1]

requirements:
  build:
    - {{ compiler('cxx') }}
    - x86_64-microarch-level {{ microarch_level }}  # [unix and x86_64]
