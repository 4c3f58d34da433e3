# A selector over conda-forge's published builds: nothing is compiled.
#
#   isaforge build variants/tensorflow.yaml -o out/tensorflow
#
# writes the same channel as `isaforge selector tensorflow -c conda-forge`. Which build each level
# gets, and which dependencies are held back, the audit finds anew on each run.
schema: 1
name: tensorflow
levels: [v1, v2, v3]
channels: [conda-forge]

selector:
  version: ">=2"
  # For CUDA builds, give the driver's CUDA version:
  # cuda: "12.9"
