// does not convert to its parameter
#include <troupe/troupe.hpp>

int twice(int x);

void use() { troupe::submit<twice>(troupe::put("one")).get(); }
