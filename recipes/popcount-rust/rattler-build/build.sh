#!/usr/bin/env bash
# Written by `isaforge generate`. To change it, change the spec.
set -exo pipefail

if [[ "${crate_licenses}" == bundle ]]; then
  for manifest in Cargo.toml */Cargo.toml */*/Cargo.toml; do [[ ! -f "${manifest}" ]] || break; done
  (cd "$(dirname "${manifest}")" && cargo-bundle-licenses --format yaml --output "${SRC_DIR}/THIRDPARTY.yml")
fi
export CMAKE_POLICY_VERSION_MINIMUM="${CMAKE_POLICY_VERSION_MINIMUM:-3.5}"

# Hand the level to the compilers. Other architectures get an ordinary build.
if [[ "${target_platform:-linux-64}" == *-64 ]]; then
  case "${microarch_level}" in
    1) gcc_flag=-march=x86-64 rustc_flag=-Ctarget-cpu=x86-64 ;;
    2) gcc_flag=-march=x86-64-v2 rustc_flag=-Ctarget-cpu=x86-64-v2 ;;
    3) gcc_flag=-march=x86-64-v3 rustc_flag=-Ctarget-cpu=x86-64-v3 ;;
    *) echo "microarch_level must be one of 1, 2, 3" >&2; exit 2 ;;
  esac
  export gcc_flag

  # Tools that the build itself runs must not get it: this machine may be older than the level.
  export CC_FOR_BUILD="${CC_FOR_BUILD-${CC:-cc}}"
  export CPPFLAGS_FOR_BUILD="${CPPFLAGS_FOR_BUILD-${CPPFLAGS:-}}"
  export CFLAGS_FOR_BUILD="${CFLAGS_FOR_BUILD-${CFLAGS:-}}"

  # Given a target, Cargo keeps the flags from build scripts and macros.
  export CARGO_BUILD_TARGET="${CARGO_BUILD_TARGET:-x86_64-unknown-linux-gnu}"
  # A project's flags for a target hide the general ones, so the level must join those.
  if awk '/^\[/ { ours = /^\[target\..?(x86_64-unknown-linux-gnu|cfg)/ } ours && /^rustflags/ { found = 1 }
          END { exit !found }' <(cat .cargo/config .cargo/config.toml 2>/dev/null); then
    export CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS="${CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS:-${CARGO_BUILD_RUSTFLAGS:-} ${rustc_flag}}"
  fi

  # The last -march wins. Flag variables that are not set stay so, to keep a tool's own defaults.
  export CC="${CC:-cc} ${gcc_flag}"
  export CPPFLAGS="${CPPFLAGS:-} ${gcc_flag}"
  export CARGO_BUILD_RUSTFLAGS="${CARGO_BUILD_RUSTFLAGS:-} ${rustc_flag}"
  [[ -z "${CFLAGS:-}" ]] || CFLAGS+=" ${gcc_flag}"
  [[ -z "${CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS:-}" ]] || CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS+=" ${rustc_flag}"
  [[ -z "${RUSTFLAGS:-}" ]] || RUSTFLAGS+=" ${rustc_flag}"
  [[ -z "${CFLAGS_x86_64_unknown_linux_gnu:-}" ]] || CFLAGS_x86_64_unknown_linux_gnu+=" ${gcc_flag}"
  [[ -z "${CXXFLAGS_x86_64_unknown_linux_gnu:-}" ]] || CXXFLAGS_x86_64_unknown_linux_gnu+=" ${gcc_flag}"
fi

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

cargo build --release --target-dir _build
collect "_build/${CARGO_BUILD_TARGET:-.}/release" -maxdepth 1
