// Compiled twice, with -mavx2 -DFAST and without. The linker keeps one copy of `scale`.

__attribute__((noinline)) inline float scale(float x) { return x * 1.5f + 2; }

static volatile float input = 3;
float fast();

#ifdef FAST
float fast() { return scale(input) * input; }
#else
__attribute__((noinline)) static float slow() { return scale(input) * input; }

extern "C" int run() { return __builtin_cpu_supports("avx2") ? fast() : slow(); }
#endif
