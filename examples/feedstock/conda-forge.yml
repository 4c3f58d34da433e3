conda_build:
  pkg_format: '2'
