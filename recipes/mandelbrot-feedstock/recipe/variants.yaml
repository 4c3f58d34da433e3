microarch_level:
  - if: unix and x86_64
    then:
      - 1
      - 2
      - 3
