#include "shape.h"

struct Cpu {
    Cpu() : bits(ask()) {}
    bool has(unsigned bit) const { return bits & bit; }
    static const Cpu &get() { static Cpu cpu; return cpu; }
    unsigned bits;
};

ENTRY { return GO(Cpu::get().has(BIT)) ? wide(count) : plain(count); }
