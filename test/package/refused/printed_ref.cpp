// print its get()
#include <iostream>

#include <troupe/troupe.hpp>

int square(int x);

void use() { std::cout << troupe::submit<square>(3); }
