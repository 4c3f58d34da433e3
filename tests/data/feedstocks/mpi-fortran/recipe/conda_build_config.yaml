mpi:
  - serial
  - mpich  # [unix]
