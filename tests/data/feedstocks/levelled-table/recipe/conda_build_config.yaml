microarch_level:
  - 1
  - 3  # [unix and x86_64]
