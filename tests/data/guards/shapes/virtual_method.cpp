#include "shape.h"

struct Backend { virtual int run(int n) const = 0; };
struct Plain : Backend { int run(int n) const override { return plain(n); } };
struct Wide : Backend { int run(int n) const override { return wide(n); } };

APART static Backend *create()
{
    if (GO(ask() & BIT))
        return new Wide;
    return new Plain;
}

ENTRY { return create()->run(count); }
