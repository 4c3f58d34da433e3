if [ "${microarch_level}" = 1 ]; then
  export CXXFLAGS="${CXXFLAGS} -march=nocona"
fi
make install
