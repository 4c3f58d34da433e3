context:
  version: "0.5"
  build: 1

package:
  name: tinyllm
  version: ${{ version }}

build:
  number: ${{ build if device == "cpu" else build + 200 }}
  string: '{%- if device == "cpu" -%}cpu{%- else -%}gpu{%- endif -%}_h${{ hash }}_${{ build }}'
  script:
    - if: unix
      then: |
        # Tests need a model.
        cmake -B build -DTESTS=OFF
        cmake --build build --target install
      else: msbuild tinyllm.sln

requirements:
  build:
    - ${{ compiler('cxx') }}
    - if: unix
      then:
        - cmake
  run_constraints:
    - tinyllm-legacy <0
