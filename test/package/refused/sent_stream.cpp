// a stream cannot be sent
#include <troupe/troupe.hpp>

troupe::stream<int> source();
void sink(const troupe::stream<int>& elements);

void use() { troupe::submit<sink>(troupe::submit<source>()); }
