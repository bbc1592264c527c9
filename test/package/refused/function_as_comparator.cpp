// comparator or hasher cannot be sent
#include <troupe/troupe.hpp>

int first(const std::set<int, bool (*)(int, int)>& all);

void use() { troupe::submit<first>(std::set<int, bool (*)(int, int)>()); }
