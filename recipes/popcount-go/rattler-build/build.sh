#!/usr/bin/env bash
# Written by `isaforge generate`. To change it, change the spec.
set -exo pipefail


# Hand the level to the compilers. Other architectures get an ordinary build.
if [[ "${target_platform:-linux-64}" == *-64 ]]; then
  case "${microarch_level}" in
    1) gcc_flag=-march=x86-64 ;;
    2) gcc_flag=-march=x86-64-v2 ;;
    3) gcc_flag=-march=x86-64-v3 ;;
    *) echo "microarch_level must be one of 1, 2, 3" >&2; exit 2 ;;
  esac
  export gcc_flag

  # The last -march wins. Flag variables that are not set stay so, to keep a tool's own defaults.
  [[ -z "${CGO_CFLAGS:-}" ]] || CGO_CFLAGS+=" ${gcc_flag}"
  [[ -z "${CGO_CXXFLAGS:-}" ]] || CGO_CXXFLAGS+=" ${gcc_flag}"
  export GOAMD64="v${microarch_level}"
fi

go build -o "${PREFIX}/bin/" ./...
