// would slice its object
#include <troupe/troupe.hpp>

struct base {
  int first;
};
struct derived : base {
  int second;
};

int first_of(const std::shared_ptr<base>& whole);

void use() { troupe::submit<first_of>(std::make_shared<derived>()); }
