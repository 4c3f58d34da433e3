# Written by isaforge.
schema_version: 1
recipe:
  name: mandelbrot-selector
outputs:
  - package:
      name: _isaforge-x86-64-level
      version: '1'
    build:
      number: 0
      string: any
      noarch: generic
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: x86_64_v2
      noarch: generic
    requirements:
      run:
        - __archspec * x86_64_v2
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: x86_64_v3
      noarch: generic
    requirements:
      run:
        - __archspec * x86_64_v3
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: x86_64_v4
      noarch: generic
    requirements:
      run:
        - __archspec * x86_64_v4
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: nehalem
      noarch: generic
    requirements:
      run:
        - __archspec * nehalem
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: westmere
      noarch: generic
    requirements:
      run:
        - __archspec * westmere
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: sandybridge
      noarch: generic
    requirements:
      run:
        - __archspec * sandybridge
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: ivybridge
      noarch: generic
    requirements:
      run:
        - __archspec * ivybridge
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: haswell
      noarch: generic
    requirements:
      run:
        - __archspec * haswell
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: broadwell
      noarch: generic
    requirements:
      run:
        - __archspec * broadwell
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: skylake
      noarch: generic
    requirements:
      run:
        - __archspec * skylake
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: mic_knl
      noarch: generic
    requirements:
      run:
        - __archspec * mic_knl
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: skylake_avx512
      noarch: generic
    requirements:
      run:
        - __archspec * skylake_avx512
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: cannonlake
      noarch: generic
    requirements:
      run:
        - __archspec * cannonlake
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: cascadelake
      noarch: generic
    requirements:
      run:
        - __archspec * cascadelake
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: icelake
      noarch: generic
    requirements:
      run:
        - __archspec * icelake
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: sapphirerapids
      noarch: generic
    requirements:
      run:
        - __archspec * sapphirerapids
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: alderlake
      noarch: generic
    requirements:
      run:
        - __archspec * alderlake
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: arrowlake
      noarch: generic
    requirements:
      run:
        - __archspec * arrowlake
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: arrowlake_s
      noarch: generic
    requirements:
      run:
        - __archspec * arrowlake_s
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: bulldozer
      noarch: generic
    requirements:
      run:
        - __archspec * bulldozer
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: piledriver
      noarch: generic
    requirements:
      run:
        - __archspec * piledriver
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '2'
    build:
      number: 0
      string: steamroller
      noarch: generic
    requirements:
      run:
        - __archspec * steamroller
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: excavator
      noarch: generic
    requirements:
      run:
        - __archspec * excavator
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: zen
      noarch: generic
    requirements:
      run:
        - __archspec * zen
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: zen2
      noarch: generic
    requirements:
      run:
        - __archspec * zen2
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '3'
    build:
      number: 0
      string: zen3
      noarch: generic
    requirements:
      run:
        - __archspec * zen3
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: zen4
      noarch: generic
    requirements:
      run:
        - __archspec * zen4
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: zen5
      noarch: generic
    requirements:
      run:
        - __archspec * zen5
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: _isaforge-x86-64-level
      version: '4'
    build:
      number: 0
      string: zen6
      noarch: generic
    requirements:
      run:
        - __archspec * zen6
    about:
      summary: Installs at the x86-64 level of the CPU
      license: MIT
  - package:
      name: mandelbrot-x86-64-v1
      version: '1.0'
    build:
      number: 0
      string: '0'
      noarch: generic
    requirements:
      run:
        - mandelbrot * *x86_64_v1_*
    about:
      summary: Holds mandelbrot at its x86-64-v1 build
      license: MIT
  - package:
      name: mandelbrot-x86-64-v2
      version: '1.0'
    build:
      number: 0
      string: '0'
      noarch: generic
    requirements:
      run:
        - mandelbrot * *x86_64_v2_*
    about:
      summary: Holds mandelbrot at its x86-64-v2 build
      license: MIT
  - package:
      name: mandelbrot-x86-64-v3
      version: '1.0'
    build:
      number: 0
      string: '0'
      noarch: generic
    requirements:
      run:
        - mandelbrot * *x86_64_v3_*
    about:
      summary: Holds mandelbrot at its x86-64-v3 build
      license: MIT
