// The blocks of this sort poll each other, with parts of their warps voting in the loop.
#include <algorithm>
#include <cstdio>
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/sort.h>

int main() {
    thrust::host_vector<unsigned> host(65536);
    std::generate(host.begin(), host.end(), rand);
    thrust::device_vector<unsigned> keys = host, values = host;
    thrust::sort_by_key(keys.begin(), keys.end(), values.begin());
    host = keys;
    puts(std::is_sorted(host.begin(), host.end()) ? "sorted" : "not sorted");
}
