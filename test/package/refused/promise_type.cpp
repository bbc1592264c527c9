// does not convert to the promise
#include <troupe/troupe.hpp>

void use(const troupe::promise<int>& reply) { reply.set_value("four"); }
