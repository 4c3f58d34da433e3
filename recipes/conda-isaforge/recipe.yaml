# The conda plugin as a package, for a conda whose environment is managed by conda alone.
context:
  version: "0.1.0"

package:
  name: conda-isaforge
  version: ${{ version }}

source:
  - path: ../../src/isaforge/fit/plugin/conda_isaforge
    target_directory: conda_isaforge
  - path: pyproject.toml
  - path: ../../LICENSE

build:
  number: 0
  noarch: python
  script:
    env:
      PLUGIN_VERSION: ${{ version }}
    content: python -m pip install . --no-deps --no-build-isolation

requirements:
  host:
    - python 3.10.*
    - pip
    - hatchling
  run:
    - python >=3.10
    - conda >=25.7

tests:
  - script:
      - conda config --describe plugins.isaforge_cpu

about:
  summary: Makes conda install the newest builds that run on the CPU
  description: It calls the isaforge program, which is installed apart from conda's environment.
  license: MIT
  license_file: LICENSE
