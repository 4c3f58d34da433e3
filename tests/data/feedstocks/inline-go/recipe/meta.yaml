package:
  name: hopper
  version: "0.9"

build:
  number: 2
  script: go build -o $PREFIX/bin/hopper        # [unix]
  script: go build -o %LIBRARY_BIN%\hopper.exe  # [win]

requirements:
  build:
  - {{ compiler('go-nocgo') }}
