device:
  - cpu
  - gpu  # [linux]
