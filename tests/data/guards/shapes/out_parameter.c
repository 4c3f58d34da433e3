#include "shape.h"

APART static void query(int *found, int *vendor)
{
    *found = ask();
    *vendor = count;
}

ENTRY
{
    int found, vendor;
    query(&found, &vendor);
    return GO(found & BIT) ? wide(vendor) : plain(vendor);
}
