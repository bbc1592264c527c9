// send the value, a std::vector or a troupe::ref
#include <troupe/troupe.hpp>

int peek(int* at);

void use(int x) { troupe::submit<peek>(&x).get(); }
