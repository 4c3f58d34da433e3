@echo on
nmake install || exit 1
