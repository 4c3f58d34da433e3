# A spec of format 1 with every key. Later releases must read it unchanged.
schema: 1
name: sample
version: 1.10
summary: A sample
homepage: https://example.org/sample
license: MIT
license_files: [LICENSE]
maintainers: [isaforge]
source:
  url: https://example.org/sample-1.10.tar.gz
  sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
levels: [v1, 3, x86-64-v4]
python: [3.10, 3.12]
cuda: {version: 12.9, capabilities: [7.5, 8.6]}
gate: conda-forge
glibc: 2.28
channels: [conda-forge]
build:
  system: script
  languages: [c, fortran]
  number: 7
  directory: native
  args: [--fast]
  environment: {PORTABLE: yes}
  script: ./install.sh "$PREFIX"
  script_windows: install.bat
requirements:
  build: [cmake]
  host: [zlib]
  run: [numpy>=1.26]
test:
  imports: [sample]
  commands: [pytest tests]
  files: [tests]
  conda: [pytest]
  pypi: [pytest]
  v1: {conda: [numpy <2.4], pypi: [numpy<2]}
accept:
  - file: lib/libfast.so
    symbol: fast_*
    reason: called after a CPU check
