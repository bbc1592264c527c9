// a gang's function must take a troupe::gang& as its first parameter
#include <troupe/gang.hpp>

int work(int steps);

void use() { troupe::run_gang<work>({.ranks = 2}, 1); }
