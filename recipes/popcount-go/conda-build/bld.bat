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
set "GOAMD64=v%microarch_level%"

:build
go build -o "%LIBRARY_BIN%/" ./... || exit /b 1
