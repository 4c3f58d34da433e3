"""Running a command as another CPU under QEMU's user-mode emulator."""
