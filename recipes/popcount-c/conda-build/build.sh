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

  # Tools that the build itself runs must not get it: this machine may be older than the level.
  export CC_FOR_BUILD="${CC_FOR_BUILD-${CC:-cc}}"
  export CPPFLAGS_FOR_BUILD="${CPPFLAGS_FOR_BUILD-${CPPFLAGS:-}}"
  export CFLAGS_FOR_BUILD="${CFLAGS_FOR_BUILD-${CFLAGS:-}}"

  # The last -march wins. Flag variables that are not set stay so, to keep a tool's own defaults.
  export CC="${CC:-cc} ${gcc_flag}"
  export CPPFLAGS="${CPPFLAGS:-} ${gcc_flag}"
  [[ -z "${CFLAGS:-}" ]] || CFLAGS+=" ${gcc_flag}"
fi

# Makefiles often call a compiler by its usual name, and overwrite its flags.
aliases="${BUILD_PREFIX}/compiler-aliases"
mkdir -p "${aliases}"
for name in cc gcc; do
  printf '#!/bin/sh\nPATH=${PATH#*compiler-aliases:} exec %s "$@"\n' "${CC}" > "${aliases}/${name}"
done
chmod +x "${aliases}"/*
export PATH="${aliases}:${PATH}" CPATH="${PREFIX}/include" LIBRARY_PATH="${PREFIX}/lib"

# For a project without install rules: take the programs and libraries that `find "$@"` finds.
collect() {
  find "$@" \( -type f -o -type l \) -print0 | while IFS= read -r -d '' file; do
    case "${file##*/}:$(head -c 4 "${file}" | od -An -tx1 | tr -d ' \n')" in
      *.o:*) continue ;;
      *.so:* | *.so.[0-9]*:* | *.dylib:* | *.a:*) folder="${PREFIX}/lib" ;;
      *:7f454c46 | *:cffaedfe) folder="${PREFIX}/bin" ;;
      *) continue ;;
    esac
    mkdir -p "${folder}"
    cp -P "${file}" "${folder}"
  done
}

settings=(PREFIX="${PREFIX}" prefix="${PREFIX}" HOSTCC="${CC_FOR_BUILD:-cc}")
make clean PREFIX="${PREFIX}" || true
touch "${BUILD_PREFIX}/started"
make -j "${CPU_COUNT}" "${settings[@]}"
# An install rule that ignores the prefix would write into this machine's own folders.
if make --dry-run install "${settings[@]}" | grep -F "${PREFIX}/" >/dev/null; then
  mkdir -p "${PREFIX}/bin" "${PREFIX}/lib" "${PREFIX}/include"
  make install "${settings[@]}"
else
  collect . -newer "${BUILD_PREFIX}/started"
fi
