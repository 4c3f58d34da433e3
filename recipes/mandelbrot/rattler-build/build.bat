@echo on
rem Written by `isaforge generate`. To change it, change the spec.
setlocal DisableDelayedExpansion

if not defined SETUPTOOLS_SCM_PRETEND_VERSION set "SETUPTOOLS_SCM_PRETEND_VERSION=%PKG_VERSION%"

rem Hand the level to the compilers. Other architectures get an ordinary build.
set "msvc_flag="
if not "%target_platform%"=="win-64" goto build
if "%microarch_level%"=="2" set "msvc_flag=/arch:SSE4.2"
if "%microarch_level%"=="3" set "msvc_flag=/arch:AVX2"
rem MSVC reads CL before every command line.
set "CL=%CL% %msvc_flag%"

:build
"%PYTHON%" -m pip install . -vv --no-deps --no-build-isolation || exit /b 1
