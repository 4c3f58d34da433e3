# The numeric example that `make demo` builds.
schema: 1
name: mandelbrot
version: "1.0"
summary: Count the points of a grid that lie in the Mandelbrot set
homepage: https://example.org/mandelbrot
license: MIT
license_files: [LICENSE]
maintainers: [isaforge]

source:
  path: ../examples/mandelbrot

levels: [v1, v2, v3]
python: ["3.11"]

build:
  system: python
  languages: [c]

requirements:
  host:
    - setuptools >=77

test:
  commands:
    - python -m mandelbrot | grep "1600 points"

benchmark:
  commands:
    - python -c "import mandelbrot; mandelbrot.count(1024, 512, 1000)"
