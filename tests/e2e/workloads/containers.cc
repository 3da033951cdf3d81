// Templates, members and a lambda, inlined deeply.
#include <algorithm>
#include <map>
#include <vector>

int main(int argc, char **argv)
{
    std::vector<long> values(argv[0], argv[0] + argc);
    std::sort(values.begin(), values.end(), [](long a, long b) { return a % 7 < b % 7; });
    std::map<long, int> counts;
    for (long value : values)
        counts[value]++;
    return counts.size() > 1;
}
