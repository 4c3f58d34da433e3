context:
  build_number: "2"

recipe:
  name: codec-split
  version: "3.1"

build:
  number: ${{ build_number }}
  skip: win

outputs:
  - staging:
      name: codec-build
    requirements:
      build:
        - ${{ compiler('go-nocgo') }}
    build:
      script: |
        go build -o $PREFIX/bin/codec
        cp codec.1 $PREFIX/share/man/man1

  - package:
      name: codec
    inherit: codec-build
    build:
      files:
        - bin/*
