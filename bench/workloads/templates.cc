// Only ever compiled, never run: a few seconds of template instantiation and optimisation for g++.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

template <int N> struct Key {
    int value;
    bool operator<(const Key &other) const
    {
        return value < other.value;
    }
};

template <int N> std::size_t exercise(const std::string &text)
{
    std::map<Key<N>, std::variant<int, std::string, std::vector<Key<N>>>> values{{{N}, text}};
    std::unordered_map<std::string, std::tuple<Key<N>, double>> index{{text, {{N}, 1.0}}};
    std::vector<Key<N>> keys(text.size());
    std::stable_sort(keys.begin(), keys.end());
    values[{0}] = keys;
    if constexpr (N > 0)
        return values.size() + index.size() + exercise<N - 1>(text);
    return std::regex_match(text, std::regex("(a|b)+c*"));
}

template std::size_t exercise<8>(const std::string &);
