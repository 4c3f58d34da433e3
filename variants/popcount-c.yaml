schema: 1
name: popcount-c
version: "1.0.0"
summary: Count the set bits of standard input
homepage: https://example.org/popcount
license: MIT
license_files: [LICENSE]
maintainers: [isaforge]

source:
  path: ../examples/popcount-c

levels: [v1, v2, v3]

build:
  system: make
  languages: [c]

test:
  commands:
    - printf isaforge | popcount | grep "35 bits"
