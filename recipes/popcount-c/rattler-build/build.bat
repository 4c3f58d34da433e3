@echo on
rem Written by `isaforge generate`. To change it, change the spec.
setlocal DisableDelayedExpansion


rem Hand the level to the compilers. Other architectures get an ordinary build.
set "msvc_flag="
if not "%target_platform%"=="win-64" goto build
if "%microarch_level%"=="2" set "msvc_flag=/arch:SSE4.2"
if "%microarch_level%"=="3" set "msvc_flag=/arch:AVX2"
rem MSVC reads CL before every command line.
set "CL=%CL% %msvc_flag%"

:build
echo This recipe skips Windows. To build there, give the spec a build.script_windows. 1>&2
exit /b 1
