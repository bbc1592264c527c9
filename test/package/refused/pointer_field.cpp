// make it a plain aggregate of sendable fields
#include <troupe/troupe.hpp>

struct item {
  int* next;
};

void use() { troupe::put(std::vector<item>()); }
