{% set version = "4.2" %}
{% set build = 7 %}

# The serial build is the default.
{% if mpi == "serial" %}
{% set build = build + 100 %}
{% endif %}
{% set flavour = "serial" if mpi == "serial" else "mpi_" ~ mpi %}

package:
  name: gridsolve
  version: {{ version }}

build:
  number: {{ build }}
  string: {{ flavour }}_h{{ PKG_HASH }}_{{ build }}
  run_exports:
    - gridsolve * {{ flavour }}_*

requirements:
  build:
    - {{ compiler('c') }}
    - {{ compiler('fortran') }}  # [unix]
    - make                       # [unix]
  host:
    {% if mpi != "serial" %}
    - {{ mpi }}
    {% endif %}
  run:         # [win]
    - winpty   # [win]

test:
  commands:
    {% for tool in [
        "grid-check",
        "grid-solve",
    ] %}
    - {{ tool }} --help
    {% endfor %}
