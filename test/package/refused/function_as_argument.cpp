// as in submit<square>(3)
#include <troupe/troupe.hpp>

int square(int x);

void use() { troupe::submit(square, 3); }
