#!/usr/bin/env bash
# Written by `isaforge generate`. To change it, change the spec.
set -ex

printf isaforge | popcount | grep "35 bits"
