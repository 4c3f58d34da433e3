# Written by `isaforge generate`. To change it, change the spec.
# In bash, in the project's folder: set microarch_level, source this file, and build a wheel.
# For a compiler that does not know the level's name, also set level_flags to the flags to pass.

export SETUPTOOLS_SCM_PRETEND_VERSION="${SETUPTOOLS_SCM_PRETEND_VERSION:-1.0}"
export CMAKE_POLICY_VERSION_MINIMUM="${CMAKE_POLICY_VERSION_MINIMUM:-3.5}"

# Hand the level to the compilers. Other architectures get an ordinary build.
if [[ "${target_platform:-linux-64}" == *-64 ]]; then
  case "${microarch_level}" in
    1) gcc_flag=-march=x86-64 ;;
    2) gcc_flag=-march=x86-64-v2 ;;
    3) gcc_flag=-march=x86-64-v3 ;;
    *) echo "microarch_level must be one of 1, 2, 3" >&2; exit 2 ;;
  esac
  export gcc_flag="${level_flags:-${gcc_flag}}"

  # Tools that the build itself runs must not get it: this machine may be older than the level.
  export CC_FOR_BUILD="${CC_FOR_BUILD-${CC:-cc}}"
  export CPPFLAGS_FOR_BUILD="${CPPFLAGS_FOR_BUILD-${CPPFLAGS:-}}"
  export CFLAGS_FOR_BUILD="${CFLAGS_FOR_BUILD-${CFLAGS:-}}"

  # The last -march wins. Flag variables that are not set stay so, to keep a tool's own defaults.
  export CC="${CC:-cc} ${gcc_flag}"
  export CPPFLAGS="${CPPFLAGS:-} ${gcc_flag}"
  [[ -z "${CFLAGS:-}" ]] || CFLAGS+=" ${gcc_flag}"
fi
