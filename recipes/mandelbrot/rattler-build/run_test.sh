#!/usr/bin/env bash
# Written by `isaforge generate`. To change it, change the spec.
set -ex

python -m mandelbrot | grep "1600 points"
