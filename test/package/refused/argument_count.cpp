// pass one argument for each parameter
#include <troupe/troupe.hpp>

int add(int a, int b = 0);

void use() { troupe::submit<add>(1).get(); }
