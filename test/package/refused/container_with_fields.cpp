// would lose the fields that it adds
#include <troupe/troupe.hpp>

struct series : std::vector<double> {
  double scale = 1;
};

void use() { troupe::put(series()); }
