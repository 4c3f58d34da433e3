device:
- cpu
- gpu
microarch_level:
- 1
# AVX2 halves the search time.
- 3   # [linux and x86_64]
