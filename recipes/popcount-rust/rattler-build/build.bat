@echo on
rem Written by `isaforge generate`. To change it, change the spec.
setlocal DisableDelayedExpansion


rem Hand the level to the compilers. Other architectures get an ordinary build.
set "msvc_flag="
if not "%target_platform%"=="win-64" goto build
if "%microarch_level%"=="1" set "rustc_flag=-Ctarget-cpu=x86-64"
if "%microarch_level%"=="2" set "msvc_flag=/arch:SSE4.2"
if "%microarch_level%"=="2" set "rustc_flag=-Ctarget-cpu=x86-64-v2"
if "%microarch_level%"=="3" set "msvc_flag=/arch:AVX2"
if "%microarch_level%"=="3" set "rustc_flag=-Ctarget-cpu=x86-64-v3"
rem MSVC reads CL before every command line.
set "CL=%CL% %msvc_flag%"
if not defined CARGO_BUILD_TARGET set "CARGO_BUILD_TARGET=x86_64-pc-windows-msvc"
set "CARGO_BUILD_RUSTFLAGS=%CARGO_BUILD_RUSTFLAGS% %rustc_flag%"
if defined RUSTFLAGS set "RUSTFLAGS=%RUSTFLAGS% %rustc_flag%"

:build
if "%crate_licenses%"=="bundle" cargo-bundle-licenses --format yaml --output "%SRC_DIR%\THIRDPARTY.yml" || exit /b 1
cargo install --path . --root "%LIBRARY_PREFIX%" --no-track || exit /b 1
